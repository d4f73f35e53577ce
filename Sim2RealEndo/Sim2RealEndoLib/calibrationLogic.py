"""Giving a depth model millimetres."""

from functools import cached_property
from pathlib import Path
from typing import Any

from sim2real_endo.options.calibrate import CalibrateOptions
from Sim2RealEndoCommon.preferences import newFolder, resultsFolder
from Sim2RealEndoCommon.settings import Settings
from Sim2RealEndoCommon.tasks import Steps
from Sim2RealEndoCommon.workers import networkInterpreter, runJob
from Sim2RealEndoLib.reviewLogic import ReviewLogic

_CALIBRATED = "Calibrated models"


class CalibrationLogic(ReviewLogic):
    @cached_property
    def calibrateSettings(self) -> Settings[CalibrateOptions]:
        """For the options that `predict` lacks. The model, the frames and their crop are those of `predictSettings`."""
        return self.storedSettings("Calibrate", CalibrateOptions)

    def calibrate(self, wait: bool = True, allowDownloads: bool = False, **options: Any) -> Any:
        """Run `calibrate`, choose the new model for `predict`, and return the result with its `held_out_error`."""
        return self.perform(self._calibrate(options, allowDownloads), wait)

    def calibratedModels(self) -> list[Path]:
        """Those in the results folder, newest first."""
        reports = (resultsFolder() / _CALIBRATED).glob("*/calibration.json")
        return sorted((report.parent for report in reports), reverse=True)

    def _calibrate(self, overrides: dict[str, Any], allowDownloads: bool) -> Steps[dict[str, Any]]:
        values, chosen = self.calibrateSettings.values(), (yield from self._modelAndFrames(overrides))
        values |= {name: value for name, value in chosen.items() if name in values or name in overrides}
        options = CalibrateOptions.from_dict(values | {"out": overrides.get("out") or newFolder(_CALIBRATED, "mm")})
        result = yield from runJob(options, networkInterpreter(), allowDownloads)
        self.predictSettings.update(model=options.out)
        return result
