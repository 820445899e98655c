"""A pretrained protein language model, frozen, as a map from sequences to vectors."""

import hashlib
import string
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence
from tqdm import tqdm

_DESCRIPTION = ["*.json", "vocab.txt", "merges.txt", "*.model"]
_WEIGHTS = [["*.safetensors"], ["pytorch_model*.bin"]]  # The first kind that is there.
_UNUSED = ("pooler", "contact_head")
_CPU_TOKENS, _GPU_TOKENS = 1024, 16384  # In a batch.


def find_model(name: str) -> Path:
    """The folder ``name``, or else the local copy of that hub model, fetched if need be."""
    _transformers()
    from huggingface_hub import snapshot_download

    folder = Path(name).expanduser()
    if not folder.is_dir():
        try:
            for weights in _WEIGHTS:
                patterns = _DESCRIPTION + weights
                folder = Path(snapshot_download(name, allow_patterns=patterns, tqdm_class=_SlowBar))
                if _weights(folder):
                    break
        except Exception as error:  # Those of the hub's HTTP client have no narrower base.
            raise FileNotFoundError(
                f"the language model {name} is not a folder, and the hub did not give it\n"
                + _first_line(error)
            ) from None
    if not (folder / "config.json").is_file() or not _weights(folder):
        raise FileNotFoundError(f"{name}: a language model needs a config.json and its weights")
    return folder


def model_files(folder: Path) -> list[Path]:
    """The files in ``folder`` that make up its model."""
    return _matching(folder, _DESCRIPTION) + _weights(folder)


def model_digest(folder: Path) -> str:
    """Identifies the model in ``folder``, whatever its name or place."""
    digest = hashlib.sha256()
    for path in model_files(folder):
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


class LanguageModel:
    """The mean of the last layer over all tokens, for a model that has one token a residue.

    It runs in float32, so a protein's vector does not depend on its batch.

    Args:
        folder: A model and its tokenizer, as ``transformers`` saves them. No code in it is run.
        window: A longer protein is cut into equal pieces of at most this many residues.
    """

    def __init__(self, folder: Path, window: int = 1022) -> None:
        transformers, local = _transformers(), {"trust_remote_code": False}
        with _loading(folder):
            config = transformers.AutoConfig.from_pretrained(folder, **local)
            tokenizer = transformers.AutoTokenizer.from_pretrained(folder, **local)
            kind = transformers.AutoModel
            if type(config) in transformers.MODEL_FOR_TEXT_ENCODING_MAPPING:  # Without a decoder.
                kind = transformers.AutoModelForTextEncoding
            model, report = kind.from_pretrained(folder, output_loading_info=True, **local)
        if absent := sorted(key for key in report["missing_keys"] if not key.startswith(_UNUSED)):
            raise ValueError(f"{folder}: the language model's weights lack {absent[0]}")
        self.model, self.window, self.width = model.float().eval(), window, config.hidden_size
        self._read_vocabulary(tokenizer, folder)
        if getattr(config, "position_embedding_type", "absolute") == "absolute":
            # ESM numbers its positions from after the padding token.
            first = self._padding + 1 if config.model_type == "esm" else 0
            positions = getattr(config, "max_position_embeddings", np.inf)
            if window > (most := positions - first - len(self._before) - len(self._after)):
                raise ValueError(f"this language model reads at most {most} residues, not {window}")
        if config.model_type == "esm":  # The same GELU in one pass where it takes five.
            for layer in model.encoder.layer:
                parts = OrderedDict(dense=layer.intermediate.dense, gelu=nn.GELU())
                layer.intermediate = nn.Sequential(parts)

    def _read_vocabulary(self, tokenizer: Any, folder: Path) -> None:
        """Tabulate the tokenizer, as some expect spaces between residues and some none."""
        letters = {
            letter: tokenizer.encode(letter, add_special_tokens=False)
            for letter in string.ascii_uppercase
        }
        if len({tuple(tokens) for tokens in letters.values() if len(tokens) == 1}) < 20:
            raise ValueError(f"{folder}: its tokenizer does not have a token for each amino acid")
        self._tokens = np.zeros(128, np.int64)
        for letter, tokens in letters.items():
            unknown = len(tokens) != 1 or tokens[0] == tokenizer.unk_token_id
            self._tokens[ord(letter)] = (letters["X"] if unknown else tokens)[-1]
        framed = tokenizer.encode("A")
        place = framed.index(letters["A"][0])
        self._before, self._after = framed[:place], framed[place + 1 :]
        self._padding = tokenizer.pad_token_id or 0

    @torch.no_grad()
    def embed(self, sequences: Sequence[str], device: torch.device | str = "cpu") -> np.ndarray:
        """``[len(sequences), width]`` for sequences of the letters A to Z."""
        device = torch.device(device)
        pieces = [(row, piece) for row, text in enumerate(sequences) for piece in self._cut(text)]
        pieces.sort(key=lambda item: len(item[1]))
        budget = _CPU_TOKENS if device.type == "cpu" else _GPU_TOKENS
        sums, counts = torch.zeros(len(sequences), self.width), torch.zeros(len(sequences))
        with torch.autocast(device.type, enabled=False):
            self.model.to(device)
            while pieces:
                count = min(max(budget // len(pieces[-1][1]), 1), len(pieces))
                rows, batch = zip(*(pieces.pop() for _ in range(count)), strict=True)
                lengths = torch.tensor([len(piece) for piece in batch])
                tokens = pad_sequence(list(batch), batch_first=True, padding_value=self._padding)
                mask = (torch.arange(tokens.shape[1]) < lengths[:, None]).to(device)
                output = self.model(input_ids=tokens.to(device), attention_mask=mask.long())
                totals = (output.last_hidden_state * mask[..., None]).sum(1).cpu()
                sums.index_add_(0, torch.tensor(rows), totals)
                counts.index_add_(0, torch.tensor(rows), lengths.float())
        return (sums / counts[:, None]).numpy()

    def _cut(self, sequence: str) -> list[Tensor]:
        tokens = self._tokens[np.frombuffer(sequence.encode(), np.uint8)]
        pieces = np.array_split(tokens, -(-len(tokens) // self.window))
        return [torch.tensor([*self._before, *piece.tolist(), *self._after]) for piece in pieces]


def _transformers() -> ModuleType:
    try:
        import transformers
    except ModuleNotFoundError:
        raise ValueError(
            "a protein language model needs the package transformers\n"
            "Install it with `pip install transformers`, or install poset_sol with the extra [plm]"
        ) from None
    return transformers


@contextmanager
def _loading(folder: Path) -> Iterator[None]:
    """Hide the report on the layers that embedding does not use, and shorten any error."""
    log = _transformers().logging
    verbosity, bars = log.get_verbosity(), log.is_progress_bar_enabled()
    log.set_verbosity_error()
    log.disable_progress_bar()
    try:
        yield
    except Exception as error:  # Each file format has its own, with no narrower base.
        raise ValueError(f"{folder}: not a usable language model\n{_first_line(error)}") from None
    finally:
        log.set_verbosity(verbosity)
        if bars:
            log.enable_progress_bar()


class _SlowBar(tqdm):
    """Shows only on a terminal, and only once there is something to wait for."""

    def __init__(self, *args: Any, name: str | None = None, **options: Any) -> None:
        super().__init__(*args, **options | {"delay": 2, "disable": None})


def _weights(folder: Path) -> list[Path]:
    return next(filter(None, (_matching(folder, patterns) for patterns in _WEIGHTS)), [])


def _matching(folder: Path, patterns: list[str]) -> list[Path]:
    return sorted(path for pattern in patterns for path in folder.glob(pattern))


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]
