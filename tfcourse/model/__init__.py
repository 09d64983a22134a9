"""The transformer. Read attention, mlp, norm, block, position, embedding, head, transformer.

Look up `config` and `init` as you meet them. This file imports nothing, so that `config` and
`presets` work without PyTorch.
"""
