"""`ppdata check`: each section's survey, what only shows between them, and the report."""

import os
from collections.abc import Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from ppdata.datasets.layout import examples
from ppdata.errors import PpdataError
from ppdata.inspection.problems import ERRORS, WARNINGS, Problem
from ppdata.inspection.sections import Section, class_names
from ppdata.inspection.survey import NO_LABEL, Progress, Survey
from ppdata.scaffold.outputs import prepare_outputs, write_lines


def check(
    sections: Sequence[Section],
    names: Mapping[int, str],
    workers: int,
    progress: Progress,
    clean_folder: Path | None = None,
    force: bool = False,
) -> dict[str, Any]:
    """The report, as JSON data. Lists of the good samples go into `clean_folder`."""
    surveys = [Survey(section, names) for section in sections]
    targets = _clean_paths(surveys, clean_folder, force) if clean_folder else {}
    for survey in surveys:
        survey.read(workers, progress)
    training = [survey for survey in surveys if survey.section.is_training]
    for train, other in product(training, [s for s in surveys if s not in training]):
        if other.section.mode != "Gallery":  # Some protocols search the training images.
            _find_leaks(train, other)
        if train.section.name == "Train" and other.section.mode in ("Eval", "Test"):
            _compare_classes(train, other)
    reports = [
        _summary(survey, _write_clean(survey, targets.get(survey, ()))) for survey in surveys
    ]
    errors, warnings = (
        sum(survey.problems.counts[kind] for survey in surveys for kind in kinds)
        for kinds in (ERRORS, WARNINGS)
    )
    return {"errors": errors, "warnings": warnings, "sections": reports}


def _find_leaks(train: Survey, other: Survey) -> None:
    """The training copy is the one to go, so that scores stay comparable."""
    digests, firsts = np.unique(other.digests, return_index=True)
    for position in np.flatnonzero(np.isin(train.digests, digests) & (train.digests > 0)).tolist():
        twin = other.name_of(firsts[digests.searchsorted(train.digests[position])])
        train.report(position, Problem("leak", f"the same as {twin} in {other.section.name}"))


def _find_repeats(survey: Survey) -> int:
    """How many images are the same as an earlier one of their section."""
    _, firsts, groups = np.unique(survey.digests, return_index=True, return_inverse=True)
    first, labels = firsts[groups], survey.labels
    is_repeat = (first != np.arange(len(first))) & (survey.digests > 0)
    differs = is_repeat & (labels != labels[first]) & (labels != NO_LABEL)
    for position in np.flatnonzero(differs).tolist():
        twin = f"{survey.name_of(first[position])} has {labels[first[position]]}"
        survey.report(position, Problem("conflict", f"its label is {labels[position]}, and {twin}"))
    return int(is_repeat.sum())


def _compare_classes(train: Survey, other: Survey) -> None:
    ours, theirs = (list(class_names(s.dataset, {}).values()) for s in (train, other))
    if ours and theirs and ours != theirs:
        differing = sorted(set(ours) ^ set(theirs))
        detail = f"in only one of them {examples(differing)}" if differing else "in another order"
        cause = f"its labels mean other classes than Train's: some are {detail}"
        other.problems.add(Problem("section", cause))
    elif train.balance and (other.class_num or theirs):  # Otherwise labels may be identities.
        for label in sorted(+other.balance):
            if not train.balance[label]:
                name = f"{label} ({other.names[label]})" if label in other.names else label
                other.problems.add(Problem("untrained_class", f"class {name} is not in Train"))


def _clean_paths(surveys: Sequence[Survey], folder: Path, force: bool) -> dict[Survey, list[Path]]:
    """A file for each part. Refusing comes before the long work."""
    inputs = [part.listing.path for survey in surveys for part in survey.parts if part.listing]
    paths = {}
    for survey in surveys:
        stem, count = survey.section.name.lower().replace(".", "_"), len(survey.parts)
        stems = [stem] if count == 1 else [f"{stem}_{number}" for number in range(count)]
        paths[survey] = [folder / f"{stem}_clean.txt" for stem in stems]
        for path, read in product(paths[survey], inputs):
            if path.exists() and os.path.samefile(path, read):
                raise PpdataError(f"{path} is being checked; write to another folder")
        prepare_outputs(paths[survey], force)
    return paths


def _write_clean(survey: Survey, paths: Sequence[Path]) -> list[dict[str, Any]]:
    written = []
    for part, start, path in zip(survey.parts, survey.starts, paths, strict=False):
        keep = ~survey.is_bad[start : start + len(part.indices)]
        if keep.any() and (lines := part.lines_of(keep)) is not None:
            write_lines(path, lines)
            written.append({"path": str(path), "samples": int(keep.sum())})
    return written


def _summary(survey: Survey, cleaned: list[dict[str, Any]]) -> dict[str, Any]:
    repeats = _find_repeats(survey)
    declared = class_names(survey.dataset, {}) or (
        range(survey.class_num or 0) if survey.balance else ()
    )
    classes = [
        {"label": label, "name": survey.names.get(label), "count": survey.balance[label]}
        for label in sorted({*survey.balance, *declared})
    ]
    count, total, squares = survey.moments
    mean = std = None
    if count[0]:
        mean = (total / count / 255).tolist()
        std = (np.sqrt(np.maximum(squares / count - (total / count) ** 2, 0)) / 255).tolist()
    return {
        "name": survey.section.name,
        "dataset": None if survey.dataset is None else type(survey.dataset).__name__,
        "samples": len(survey.sizes),
        "bad_samples": int(survey.is_bad.sum()),
        "repeated_images": repeats,
        "sizes": _spread(survey.sizes[survey.sizes[:, 0] > 0]),
        "mean": mean,
        "std": std,
        "class_unit": survey.unit,
        "classes": classes,
        "problem_counts": dict(+survey.problems.counts),
        "problems": [problem._asdict() for problem in survey.problems.kept],
        "cleaned_lists": cleaned,
    }


def _spread(sizes: np.ndarray) -> dict[str, dict[str, int]] | None:
    if not len(sizes):
        return None
    return {
        side: {"min": int(values.min()), "median": int(np.median(values)), "max": int(values.max())}
        for side, values in zip(("width", "height"), sizes.T, strict=True)
    }
