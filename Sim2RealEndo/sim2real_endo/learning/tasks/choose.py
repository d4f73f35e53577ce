from torch import nn

from sim2real_endo.learning.device import Device
from sim2real_endo.learning.recipe import Recipe
from sim2real_endo.learning.tasks.base import Task
from sim2real_endo.learning.tasks.depth import Depth
from sim2real_endo.learning.tasks.instruments import Instruments
from sim2real_endo.learning.tasks.self_supervised import SelfSupervisedDepth
from sim2real_endo.learning.tasks.translation import ColourTransfer, CycleGAN


def build_task(recipe: Recipe, device: Device, network: nn.Module) -> Task:
    """A task on the device, ready to train `network` in place."""
    kinds = {"depth": Depth, "instruments": Instruments, "cyclegan": CycleGAN, "colour-transfer": ColourTransfer}
    kinds["self-supervised"] = SelfSupervisedDepth
    task = (kinds.get(recipe.method) or kinds[recipe.network.task])(recipe, device, network)
    device.place(task)
    return task.train()
