import os
from pathlib import Path

import pytest
import torch
from hypothesis import settings

# Triton reads this when it is first imported, which other libraries may do.
if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    """The folder of real data sets, which the repository may not contain."""
    folder = os.environ.get("POSET_SOL_DATA")
    if not folder:
        pytest.skip("POSET_SOL_DATA is not set")
    return Path(folder).resolve()


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keep the tests out of the user's cache folder."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("POSET_SOL_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield
