# In a checkout: rattler-build build --recipe packaging/conda --output-dir /tmp/channel
package:
  name: mpitrace
  version: 0.1.0

source:
  path: ../..

build:
  number: 0
  skip: not linux
  python:
    version_independent: true
  script:
    - $PYTHON -m pip install --no-deps --no-build-isolation -v .
    - mv $PREFIX/bin/libmpitrace.so $PREFIX/lib
    # The library calls dlopen for the traced program, which must not find this environment's libraries by that.
    - patchelf --remove-rpath $PREFIX/lib/libmpitrace.so
  dynamic_linking:
    binary_relocation: [bin/trace-tools, "**/_native.abi3.so"]

requirements:
  build:
    - ${{ compiler('c') }}
    - ${{ stdlib('c') }}
    - ${{ compiler('rust') }} >=1.94
    - patchelf
  host:
    - python >=3.10
    - hatchling >=1.27
    - pip
  run:
    - python >=3.10
    - pyarrow >=16
  # The module keeps to the stable ABI.
  ignore_run_exports:
    from_package: [python]

tests:
  - python:
      imports: [mpitrace]
  - requirements:
      run: [openmpi, mpi4py]
    script:
      - export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
      - timeout 120 trace-tools run -- mpirun --oversubscribe -n 2 python -m mpi4py.bench helloworld
      - python -c "import mpitrace; assert mpitrace.open().messages().read_all().num_rows > 0"

about:
  summary: "Traces unchanged MPI programs: who talks to whom, where the time goes, why a job hangs"
  license: MIT
  license_file: LICENSE
