"""Time the whole `segment` process beside a plain SimpleITK and VTK script of the paper's recipe.

python Testing/benchmarks/colon_speed.py SCAN... [--runs 3]
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

# Threshold, components, size filter, shell and mesh. Dropping the largest component stands in for the hand that removes
# the outside air. It finds no fluid and no centerline, and tells no lung from colon.
PLAIN_SCRIPT = """
import sys
import SimpleITK as sitk
from vtkmodules.util.numpy_support import numpy_to_vtk
from vtkmodules.vtkCommonDataModel import vtkImageData
from vtkmodules.vtkFiltersCore import vtkFlyingEdges3D
from vtkmodules.vtkIOXML import vtkXMLPolyDataWriter

scan, out = sys.argv[1:]
ct = sitk.ReadImage(scan)
low, high = sitk.MinimumMaximum(ct)
gas = ct < min(max(low + (high - low) / 3, -900), -500)
lumen = sitk.RelabelComponent(sitk.ConnectedComponent(gas), minimumObjectSize=100_000) > 1
shell = sitk.BinaryDilate(lumen, [3, 3, 3]) - lumen
sitk.WriteImage(lumen, out + "/lumen.nrrd", True, 1)
sitk.WriteImage(shell, out + "/shell.nrrd", True, 1)
image = vtkImageData(dimensions=ct.GetSize(), spacing=ct.GetSpacing(), origin=ct.GetOrigin())
image.GetPointData().SetScalars(numpy_to_vtk(sitk.GetArrayViewFromImage(shell).ravel()))
edges = vtkFlyingEdges3D(input_data=image)
edges.SetValue(0, 0.5)
vtkXMLPolyDataWriter(input_connection=edges.GetOutputPort(), file_name=out + "/shell.vtp").Write()
"""


def run(arguments):
    """Seconds, processor seconds and peak gigabytes of a fresh process."""
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        command = [sys.executable, *arguments, folder]
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
        messages = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(messages.decode())
        gigabytes = usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)
        return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, gigabytes


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scans", nargs="+", type=Path)
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    print(f"{'':24}{'plain script':>24}{'segment':>24}")
    print(f"{'scan':24}" + f"{'s':>8}{'CPU s':>8}{'GB':>8}" * 2 + "  times as fast")
    for scan in arguments.scans:
        commands = ["-c", PLAIN_SCRIPT, scan], ["-m", "sim2real_endo", "segment", scan, "--out"]
        results = [[*run(commands[0]), *run(commands[1])] for _ in range(arguments.runs)]
        medians = list(map(statistics.median, zip(*results, strict=True)))
        print(f"{scan.name:24}" + "".join(f"{value:8.2f}" for value in medians) + f"{medians[0] / medians[3]:15.1f}")


if __name__ == "__main__":
    main()
