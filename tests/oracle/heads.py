"""Adds a random MTP head to a checkpoint, and guesses with it as vLLM does, with no cache.

For DeepSeek and GLM, vLLM also zeroes the first embedding. The engine does not, and nor does this.
"""

import copy

import torch
from safetensors.torch import load_file, save_file

PROMPT, STEPS, DEPTH = 40, 6, 3


class Head(torch.nn.Module):
    """Reads a token beside the normed hidden row of the one before it. It has the model's embeddings and output."""

    def __init__(self, model):
        super().__init__()
        trunk, width = model.model, model.config.hidden_size
        attending = [layer for layer in trunk.layers if hasattr(layer, "self_attn")]
        self.layer = copy.deepcopy(attending[-1])
        self.enorm, self.hnorm, self.norm = (copy.deepcopy(trunk.norm) for _ in range(3))
        self.join = torch.nn.Linear(2 * width, width, bias=False)
        self.config = model.config

    def forward(self, trunk, tokens, rows):
        joined = self.join(torch.cat([self.enorm(trunk.embed_tokens(torch.tensor(tokens))), self.hnorm(rows)], -1))[
            None
        ]
        positions = torch.arange(len(tokens))[None]
        has_planes = "mrope_section" in self.config.rope_parameters
        rope = trunk.rotary_emb(joined, positions.expand(3, 1, -1) if has_planes else positions)
        mask = torch.full((len(tokens), len(tokens)), -torch.inf).triu(1)[None, None]
        return self.norm(self.layer(joined, position_embeddings=rope, attention_mask=mask))[0]

    def stored(self):
        last = f"model.layers.{self.config.num_hidden_layers}"
        parts = ("layer", "join", "enorm", "hnorm", "norm")
        names = (
            ("mtp.layers.0", "mtp.fc", "mtp.pre_fc_norm_embedding", "mtp.pre_fc_norm_hidden", "mtp.norm")
            if self.config.model_type.startswith("qwen")
            else (last, f"{last}.eh_proj", f"{last}.enorm", f"{last}.hnorm", f"{last}.shared_head.norm")
        )
        return {
            f"{prefix}.{name}": tensor.clone()
            for part, prefix in zip(parts, names)
            for name, tensor in getattr(self, part).state_dict().items()
        }


@torch.no_grad()
def add_head(folder, model, prompt, randomised, one_by_one):
    """Gives the greedy tokens, and for each count of them the logprobs of a chain of guesses."""
    head = randomised(Head(model)).eval()
    path = folder / "model.safetensors"
    trunk = {name: tensor.clone() for name, tensor in load_file(path).items()}
    save_file(trunk | dict(one_by_one(head.stored())), path)

    tokens, chains = prompt[:PROMPT], {}
    for _ in range(STEPS):
        rows = model.model(input_ids=torch.tensor([tokens])).last_hidden_state[0]
        tokens = [*tokens, int(model.lm_head(rows[-1]).argmax())]
        fed, chain = tokens[1:], []
        for _ in range(DEPTH):
            row = head(model.model, fed, rows)[-1]
            chain.append(model.lm_head(row).log_softmax(-1).tolist())
            fed, rows = [*fed, int(model.lm_head(row).argmax())], torch.cat([rows, row[None]])
        chains[len(tokens)] = chain
    return {"head": {"prompt": prompt[:PROMPT], "reply": tokens[PROMPT:], "chains": chains}}
