"""From a checkpoint's tokenizer files to a `tokenizers` pipeline that gives transformers' ids."""
