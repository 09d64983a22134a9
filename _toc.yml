format: jb-book
root: chapters/welcome
parts:
  - caption: Before you start
    chapters:
      - file: chapters/setup
      - file: chapters/primer
      - file: reference/progress
  - caption: The course
    numbered: 1
    chapters:
      - file: chapters/tokens
      - file: chapters/attention
      - file: chapters/position
      - file: chapters/block
      - file: chapters/families
      - file: chapters/parameters
      - file: chapters/pretrained
      - file: chapters/generation
      - file: chapters/training
      - file: chapters/beyond
  - caption: Reference
    chapters:
      - file: chapters/glossary
      - file: chapters/bibliography
      - file: reference/api
