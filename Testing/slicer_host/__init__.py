"""A stand-in for the 3D Slicer application: Slicer's real core, with strict imitations of PythonQt, CTK and the window.

`python Testing/slicer_host` takes Slicer's flags. Product code never imports this package.
"""
