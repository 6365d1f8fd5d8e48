from pathlib import Path

from spack_repo.builtin.build_systems.python import PythonPackage

from spack.package import depends_on, license, requires, run_after, version, which


class Mpitrace(PythonPackage):
    """Traces unchanged MPI programs: who talks to whom, where the time goes, why a job hangs.

    It links to no MPI, so one installation serves them all."""

    # The checkout that holds this repository of packages.
    git = Path(__file__).resolve().parents[6].as_uri()

    license("MIT")

    version("main", branch="main")

    requires("platform=linux")

    depends_on("c", type="build")
    depends_on("rust@1.94:", type="build")
    depends_on("patchelf", type="build")
    depends_on("python@3.10:", type=("build", "run"))
    depends_on("py-hatchling@1.27:", type="build")
    depends_on("py-pyarrow@16:", type="run")

    import_modules = ["mpitrace"]

    @run_after("install")
    def place_library(self) -> None:
        Path(self.prefix.lib).mkdir(exist_ok=True)
        library = Path(self.prefix.bin, "libmpitrace.so").rename(Path(self.prefix.lib, "libmpitrace.so"))
        # The library calls dlopen for the traced program, which must not find Spack's libraries by that.
        which("patchelf", required=True)("--remove-rpath", str(library))
