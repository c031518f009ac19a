"""The releases that the repairs are written for. They reach into these packages' internals, so the pins are exact."""

from dataclasses import dataclass

from cost_models.vocabulary import Activation


@dataclass(frozen=True, kw_only=True)
class Packages:
    """What goes into one conda prefix."""

    title: str
    folder_name: str
    conda: tuple[str, ...]
    pip: tuple[str, ...] = ()


METALIUM = Packages(
    title="TT-Metalium 0.59",
    folder_name="tt-metalium-0.59.0",
    conda=("tt-metalium=0.59.0", "libboost-headers"),  # it needs Boost's headers, but does not depend on them
)
TTNN = Packages(
    title="ttnn 0.81.1 and wolfpine 2.2",
    folder_name="ttnn-0.81.1",
    conda=("python=3.12", "pip"),
    pip=("ttnn==0.81.1", "wolfpine==2.2"),
)
# For users' scripts. PyPI's torch brings gigabytes of CUDA. This Python borrows ttnn from the prefix above.
TORCH = Packages(
    title="PyTorch 2.13 and pytest, for captured scripts",
    folder_name="pytorch-2.13",
    conda=("python=3.12", "pytorch-cpu=2.13", "numpy<2", "nomkl", "libblas=*=*openblas", "pytest"),
)
PARTS = (METALIUM, TTNN, TORCH)
SITE_PACKAGES = "lib/python3.12/site-packages"  # of the last two

# ttnn 0.81.1's headers for these need SFPI 7, and the only compiler that a registry has is 0.59's SFPI 6.12.
ACTIVATIONS_THAT_TTNN_CANNOT_COMPILE = (Activation.GELU, Activation.GELU_APPROX, Activation.SILU)
