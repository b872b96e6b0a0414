"""`doctor` and `demo` with a sound runtime, and with real faults."""

import os
import shutil
import subprocess
import sys
from dataclasses import replace

from rbridge.r.pool import current_pool, probe
from rbridge.r.runtime import private_prefix
from tests.support import run_command, run_rscript


def test_doctor_passes_and_shows_the_versions():
    done = run_command("doctor")
    assert done.returncode == 0, done.stdout
    assert f"glmmTMB {current_pool().versions['glmmTMB']}" in done.stdout
    assert "glmmTMB  ok" in done.stdout
    assert "glmnet   ok" in done.stdout


def test_the_demo_agrees_with_r():
    done = run_command("demo")
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("native agrees with r") >= 2


def test_an_empty_r_home_is_named(tmp_path):
    done = run_command("doctor", RBRIDGE_RUNTIME=current_pool().runtime.python, R_HOME=tmp_path)
    assert done.returncode == 1
    assert f"R_HOME is {tmp_path}, which holds no R" in done.stdout


def test_the_private_runtime_ignores_a_foreign_r_home(tmp_path, monkeypatch):
    pool = current_pool()
    monkeypatch.setenv("R_HOME", str(tmp_path))
    worker, versions = probe(replace(pool.runtime, private=True))
    worker.close()
    assert versions["R"] == pool.versions["R"]


def test_a_glmmtmb_built_for_another_tmb_is_an_installation_fault(tmp_path):
    shutil.copytree(run_rscript('cat(find.package("TMB"))', tmp_path), tmp_path / "TMB")
    renumber = """
        about <- readRDS("TMB/Meta/package.rds")
        about$DESCRIPTION["Version"] <- "1.99.0"
        saveRDS(about, "TMB/Meta/package.rds")"""
    run_rscript(renumber, tmp_path)
    variables = {"RBRIDGE_RUNTIME": str(current_pool().runtime.python), "R_LIBS": str(tmp_path)}
    done = run_command("doctor", **variables)
    assert done.returncode == 1
    assert "glmmTMB  FAULT: Installation fault" in done.stdout
    assert f"set RBRIDGE_RUNTIME={private_prefix()}" in done.stdout
    code = """
import rbridge as rb
from rbridge.cli.example import example_study
table = rb.screen(example_study(40, 4), "status", model="nb", backend="r", permutations=0).table
print((table["status"] == "failed").sum(), (table["warning"] != "").sum())
"""
    done = subprocess.run([sys.executable, "-c", code], env=os.environ | variables, capture_output=True, text=True)
    assert done.stdout == "0 0\n"
    assert done.stderr.count("Installation fault") == 1
