"""The endoscope's picture and depth above the 3D view and the CT."""

from slicer.i18n import tr as _

from Sim2RealEndoCommon import views

LAYOUT_ID, COVERAGE_LAYOUT_ID = 27181, 27179
COLOUR_VIEW, DEPTH_VIEW = "Sim2RealEndoScope", "Sim2RealEndoScopeDepth"
UNROLLED_VIEW = "Sim2RealEndoUnrolled"
SCAN_VIEWS = ("Red", "Green")


def registerLayout() -> None:
    scope = [views.pictureView(COLOUR_VIEW, _("Endoscope")), views.pictureView(DEPTH_VIEW, _("Depth"))]
    scan = [views.sliceView("Red", "R", "#F34A33"), views.sliceView("Green", "G", "#6EB04B", "Coronal")]
    views.registerLayout(LAYOUT_ID, views.grid(scope, [views.THREE_D_VIEW, *scan]))
    unrolled = views.pictureView(UNROLLED_VIEW, _("Unrolled (simulated flight)"))
    views.registerLayout(COVERAGE_LAYOUT_ID, views.grid([scope[0], views.THREE_D_VIEW], [unrolled]))
