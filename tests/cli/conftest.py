from types import SimpleNamespace

import pytest

from tests.miniature import cli, write_config


@pytest.fixture(scope="session")
def run(tmp_path_factory):
    """A finished fit. Tests leave its files as they are."""
    folder = tmp_path_factory.mktemp("fit")
    config = write_config(folder)
    cli("fit", "--config", config)
    return SimpleNamespace(
        config=config,
        folder=folder / "run",
        best=folder / "run" / "best.ckpt",
        data=folder / "data",
        fasta=folder / "data" / "uniprot_sprot_exp.fasta",
    )


@pytest.fixture
def refusal(capsys):
    """Run a command that must fail in one or two lines, and return them."""

    def refusal(*args):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            cli(*args)
        message = capsys.readouterr().err
        assert stop.value.code
        assert 1 <= len(message.splitlines()) <= 2, message
        return message

    return refusal
