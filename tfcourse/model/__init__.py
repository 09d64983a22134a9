"""The transformer. Read embedding, attention, position, mlp, norm, block, head, transformer.

Look settings up in `config` as you meet them. This file imports nothing, so that `config` and
`presets` work without PyTorch.
"""
