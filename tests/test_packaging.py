"""The package as users install it."""

import subprocess
import sys
import zipfile

from helpers import ROOT


def test_a_wheel_runs_the_app_with_its_samples_outside_the_checkout(tmp_path):
    subprocess.run([sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, ROOT], check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path)
    script = (
        "import workbench as wb\nfrom workbench.ui.app import App\nfrom workbench.workspace import samples\n"
        "home = wb.Workspace()\nApp(home)\n"
        "print(samples.sample_folder(), home.check(samples.load_samples(home)).complete)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert done.stdout.split() == [str(tmp_path / "workbench" / "sample_data"), "True"]
