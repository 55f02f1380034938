site_name: numba_warp
site_description: Rows in registers, collectives and an emulated GPU for Numba CUDA kernels
strict: true
theme:
  name: readthedocs
nav:
  - Getting started: index.md
  - NumPy functions as kernels: rowwise.md
  - Reducing and scanning arrays: arrays.md
  - Rows in registers: fragments.md
  - NumPy on a row: numpy.md
  - Warps and blocks: collectives.md
  - The whole grid: grid.md
  - Sums by key: keys.md
  - The emulator: emulator.md
  - Semantics: semantics.md
  - Order of operations: order.md
  - Strategies by target: strategies.md
  - Performance: performance.md
  - Benchmark results: results.md
  - Two compilers: compilers.md
  - Coming from elsewhere: migrating.md
  - Reference: reference.md
  - Architecture: architecture.md
markdown_extensions:
  - fenced_code
  - tables
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_section_style: list
            heading_level: 3
            merge_init_into_class: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
