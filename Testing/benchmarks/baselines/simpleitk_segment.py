"""The paper's recipe in SimpleITK and VTK. It finds no fluid and no centerline, and tells no lung from colon.

python simpleitk_segment.py SCAN OUT
"""

import sys

import SimpleITK as sitk
from vtkmodules.util.numpy_support import numpy_to_vtk
from vtkmodules.vtkCommonDataModel import vtkImageData
from vtkmodules.vtkFiltersCore import vtkFlyingEdges3D
from vtkmodules.vtkIOXML import vtkXMLPolyDataWriter


def segment(scan, out):
    ct = sitk.ReadImage(scan)
    low, high = sitk.MinimumMaximum(ct)
    gas = ct < min(max(low + (high - low) / 3, -900), -500)
    # Dropping the largest component stands in for the hand that removes the outside air.
    lumen = sitk.RelabelComponent(sitk.ConnectedComponent(gas), minimumObjectSize=100_000) > 1
    shell = sitk.BinaryDilate(lumen, [3, 3, 3]) - lumen
    sitk.WriteImage(lumen, f"{out}/lumen.nrrd", True, 1)
    sitk.WriteImage(shell, f"{out}/shell.nrrd", True, 1)
    image = vtkImageData(dimensions=ct.GetSize(), spacing=ct.GetSpacing(), origin=ct.GetOrigin())
    image.GetPointData().SetScalars(numpy_to_vtk(sitk.GetArrayViewFromImage(shell).ravel()))
    edges = vtkFlyingEdges3D(input_data=image)
    edges.SetValue(0, 0.5)
    vtkXMLPolyDataWriter(input_connection=edges.GetOutputPort(), file_name=f"{out}/shell.vtp").Write()


if __name__ == "__main__":
    segment(*sys.argv[1:])
