"""A poset head on a frozen Hugging Face text encoder, for a small taxonomy of support tickets.

The tickets were written by a language model for this example. It needs ``transformers``.
"""

import torch
from torch import Tensor
from transformers import AutoModel, AutoTokenizer

import poset_sol as ps
from poset_sol.heads import FlatHead

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
TAXONOMY = ps.Poset.from_edges(
    [
        ("billing", "refund"),
        ("billing", "invoice"),
        ("technical", "login"),
        ("technical", "crash"),
    ]
)
TICKETS = {
    "refund": ["I want my money back", "Please reimburse my order", "Return the payment to me"],
    "invoice": ["Send me the bill for May", "The receipt has a wrong address", "I need an invoice"],
    "login": ["I cannot sign in", "My password is not accepted", "My account is locked"],
    "crash": ["The app closes by itself", "It freezes when it starts", "The program crashed"],
}
NEW = ["Can I get a refund for last month?", "I forgot my password"]


def main(model: str = MODEL, steps: int = 100) -> list[dict[str, float]]:
    torch.manual_seed(0)
    tokenizer, encoder = AutoTokenizer.from_pretrained(model), AutoModel.from_pretrained(model)

    @torch.no_grad()
    def embed(texts: list[str]) -> Tensor:
        tokens = tokenizer(texts, padding=True, truncation=True, return_tensors="pt")
        mask = tokens.attention_mask[..., None]
        return (encoder(**tokens).last_hidden_state * mask).sum(1) / mask.sum(1)

    x = embed([text for texts in TICKETS.values() for text in texts])
    leaves = [leaf for leaf, texts in TICKETS.items() for _ in texts]
    y = torch.tensor([[TAXONOMY.leq(label, leaf) for label in TAXONOMY] for leaf in leaves])

    head = FlatHead(encoder.config.hidden_size, TAXONOMY, consistency="conditional")
    optimizer = torch.optim.AdamW(head.parameters(), lr=0.01)
    for _ in range(steps):
        optimizer.zero_grad()
        head.loss(head(x), y).backward()
        optimizer.step()

    probabilities = head.probabilities(head(embed(NEW))).tolist()
    return [dict(zip(TAXONOMY, row, strict=True)) for row in probabilities]


if __name__ == "__main__":
    for text, scores in zip(NEW, main(), strict=True):
        print(text, {label: round(score, 2) for label, score in scores.items() if score > 0.5})
