site_name: numba_warp
site_description: Reductions, scans, sorts and shuffles for Numba CUDA, NumPy functions as kernels, and a GPU emulator
strict: true
theme:
  name: readthedocs
validation:
  anchors: warn
  omitted_files: warn
nav:
  - Getting started: index.md
  - Without writing a kernel:
      - NumPy functions as kernels: rowwise.md
      - Reducing and scanning arrays: arrays.md
  - In your kernels:
      - Warps and blocks: collectives.md
      - Rows in registers: fragments.md
      - NumPy on a row: numpy.md
      - The whole grid: grid.md
      - Sums by key: keys.md
  - Tools:
      - The emulator: emulator.md
      - Two compilers: compilers.md
      - Coming from elsewhere: migrating.md
  - Speed:
      - Performance: performance.md
      - Benchmark results: results.md
      - Strategies by target: strategies.md
  - Details:
      - Semantics: semantics.md
      - Order of operations: order.md
      - Limits: limits.md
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
