import subprocess
import sys

CALLEE = "from rbridge.core.jit import kernel\n@kernel\ndef value():\n    return {}\n"
CALLER = "from callee import value\nfrom rbridge.core.jit import kernel\n@kernel\ndef answer():\n    return value()\n"


def test_a_kernel_is_compiled_once_and_again_when_its_callee_changes(tmp_path):
    (tmp_path / "caller.py").write_text(CALLER)
    code = "from caller import answer; print(answer(), len(answer.stats.cache_hits))"
    printed = []
    for value in (1, 1, 22):
        (tmp_path / "callee.py").write_text(CALLEE.format(value))
        printed.append(subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True))
    assert printed == ["1 0\n", "1 1\n", "22 0\n"]
