# mm train examples/arrays/utd_mhad.yaml, after: python examples/arrays/utd_mhad.py DATA runs/data
data: {path: ../../runs/data/utd_mhad-train.npz, test: ../../runs/data/utd_mhad-test.npz}
