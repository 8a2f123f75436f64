"""The last hidden states of a pack, at the tokens that predict its labels."""

import torch

from shelftune.compute.device import Device
from shelftune.compute.model import Model
from shelftune.train.attention import PackedAttention
from shelftune.train.packs import Pack


def predicting_states(model: Model, device: Device, pack: Pack) -> torch.Tensor:
    on_host = getattr(model.get_input_embeddings(), "on_host", False)
    ids = torch.from_numpy(pack.ids) if on_host else device.put(pack.ids)
    positions, sources = device.put(pack.positions), device.put(pack.sources)
    with device.autocast():
        states = model.get_decoder()(
            input_ids=ids[None],
            position_ids=positions[None],
            packed=PackedAttention.of(pack, device),
            use_cache=False,
        )
    hidden: torch.Tensor = states.last_hidden_state[0]
    return hidden.index_select(0, sources)
