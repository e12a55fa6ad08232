# mm train examples/arrays/mfeat.yaml, after: python examples/arrays/mfeat.py DATA runs/data
data: {path: ../../runs/data/mfeat-train.npz, test: ../../runs/data/mfeat-test.npz, label: unseen}
