"""Run a fit again and again, killing it at each moment at which it changes its folder in turn.

python killer.py FOLDER FLAGS...: FOLDER/0 is never killed, and FOLDER/n is killed at the nth moment
and then resumed. Each run is a fork, since importing Lightning takes longer than the fit.
"""

import os
import signal
import sys
from itertools import count
from pathlib import Path

from pytorch_lightning import Trainer

from poset_sol.cli import main


def arm(moment):
    moments, replace, save = count(1), Path.replace, Trainer.save_checkpoint

    def replace_and_die(source, target):
        replace(source, target)
        if next(moments) == moment:
            os.kill(os.getpid(), signal.SIGKILL)

    def die_while_saving(trainer, path):
        save(trainer, path)
        if next(moments) == moment:
            os.truncate(path, os.path.getsize(path) // 2)
            os.kill(os.getpid(), signal.SIGKILL)

    Path.replace, Trainer.save_checkpoint = replace_and_die, die_while_saving


def fit(name):
    folder = Path(sys.argv[1], str(name))
    main(["fit", *sys.argv[2:], f"--trainer.default_root_dir={folder}", "--ckpt_path=last"])


if __name__ == "__main__":
    fit(0)
    for moment in count(1):
        if not os.fork():
            arm(moment)
            fit(moment)
            os._exit(0)
        status = os.waitstatus_to_exitcode(os.wait()[1])
        if status != -signal.SIGKILL:
            sys.exit(status)
        fit(moment)
