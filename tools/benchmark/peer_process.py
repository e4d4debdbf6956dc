"""Runs in the environment of super-gradients: an epoch for each line in, a line for each batch."""

import json
import os
import sys


def main() -> None:
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # The peer prints too.
    from super_gradients.training import dataloaders  # type: ignore[import-not-found]

    name, dataset_params, dataloader_params = json.loads(sys.argv[1])
    loader = dataloaders.get(name, dataset_params, dataloader_params)
    print(len(loader), file=answers)
    for _ in sys.stdin:
        for _ in loader:
            print(file=answers)


if __name__ == "__main__":
    main()
