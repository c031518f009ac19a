"""The choices that reach across the model: one form for each weight, and one choice for calls that are twins."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import cache
from itertools import product

from autotune.graph.calls import Call, Choice, Form, Menu, Options
from autotune.graph.walk import Path, Walk
from autotune.graph.wiring import Op
from autotune.search.study import quiet_optuna

MAX_COMBINATIONS = 81  # of the weights' forms: up to here, all are tried
TRIALS = 24
MAX_TWINS_TRIED_SINGLY = 16

Menus = dict[int, Menu]
Rows = tuple[int, ...]


def coupled_path(walk: Walk, ops: Sequence[Op], calls: Mapping[int, Call], menus: Menus, *, seed: int) -> Path:
    """The cheapest path that was found on which all users of a weight agree, and all twins."""
    weights = {rows: each for rows in _sharing_a_weight(ops, calls) if (each := _common_forms(rows, calls, menus))}
    path = walk.cheapest(menus)
    if not path.choices:
        return path
    taken = {row: calls[row].options.each[choice.option].form for row, choice in path.choices.items()}
    forms = {rows: taken[rows[0]] for rows in weights}
    if any(taken[row] != form for rows, form in forms.items() for row in rows):
        forms = _best_forms(walk, weights, calls, menus, seed)
    return _with_twins_alike(walk, calls, _restricted(menus, calls, forms))


def _sharing_a_weight(ops: Iterable[Op], calls: Mapping[int, Call]) -> list[Rows]:
    """Groups of rows whose weights must have one form, because they are the same or meet twin calls."""
    leaders: dict[Hashable, Hashable] = {}

    def leader(key: Hashable) -> Hashable:
        while leaders.setdefault(key, key) != key:
            leaders[key] = leaders[leaders[key]]
            key = leaders[key]
        return key

    users = [(op.matmul.row, op.weight) for op in ops if op.matmul and op.weight and op.matmul.row in calls]
    for row, weight in users:
        leaders[leader(weight)] = leader(calls[row].twins)
    groups = _grouped((leader(weight), row) for row, weight in users)
    return [rows for rows in groups if len({calls[row].twins for row in rows}) > 1]


def _grouped(pairs: Iterable[tuple[Hashable, int]]) -> list[Rows]:
    groups: dict[Hashable, list[int]] = defaultdict(list)
    for key, row in pairs:
        groups[key].append(row)
    return list(map(tuple, groups.values()))


@cache
def _by_form(options: Options, menu: Menu) -> dict[Form, Menu]:
    found: dict[Form, list[Choice]] = defaultdict(list)
    for choice in sorted(menu):
        found[options.each[choice.option].form].append(choice)
    return {form: frozenset(choices) for form, choices in found.items()}


def _common_forms(rows: Rows, calls: Mapping[int, Call], menus: Menus) -> tuple[Form, ...]:
    """None is common where the user's own rows store a weight in two ways, and nothing frees it."""
    first, *others = (_by_form(*pair) for pair in dict.fromkeys((calls[row].options, menus[row]) for row in rows))
    return tuple(form for form in first if all(form in other for other in others))


def _restricted(menus: Menus, calls: Mapping[int, Call], forms: Mapping[Rows, Form]) -> Menus:
    return menus | {row: _by_form(calls[row].options, menus[row])[form] for rows, form in forms.items() for row in rows}


def _best_forms(
    walk: Walk, weights: Mapping[Rows, tuple[Form, ...]], calls: Mapping[int, Call], menus: Menus, seed: int
) -> dict[Rows, Form]:
    if math.prod(map(len, weights.values())) > MAX_COMBINATIONS:  # then the weights of repeated layers go together
        alike: dict[tuple[tuple[Form, ...], frozenset[Options]], Rows] = defaultdict(tuple)
        for rows, forms in weights.items():
            alike[forms, frozenset(calls[row].options for row in rows)] += rows
        weights = {rows: forms for (forms, _), rows in alike.items()}
    groups = list(weights)

    def forms_at(point: Sequence[int]) -> dict[Rows, Form]:
        return {rows: weights[rows][at] for rows, at in zip(groups, point, strict=True)}

    @cache
    def cost_ns(point: tuple[int, ...]) -> float:
        return walk.cheapest(_restricted(menus, calls, forms_at(point))).cost_ns

    sizes = [len(weights[rows]) for rows in groups]
    if math.prod(sizes) <= MAX_COMBINATIONS:
        return forms_at(min(product(*map(range, sizes)), key=cost_ns))
    start = tuple(_best_alone(rows, weights[rows], calls, menus) for rows in groups)
    return forms_at(_searched(cost_ns, sizes, start, seed))


def _best_alone(rows: Rows, forms: Sequence[Form], calls: Mapping[int, Call], menus: Menus) -> int:
    """The form that is cheapest for the weight's own calls, if nothing is handed on."""
    uses: Counter[tuple[Options, Menu]] = Counter()
    for row in rows:
        uses[calls[row].options, menus[row]] += calls[row].count
    costs = [
        sum(
            count * min(options.each[choice.option].alone_ns for choice in _by_form(options, menu)[form])
            for (options, menu), count in uses.items()
        )
        for form in forms
    ]
    return costs.index(min(costs))


def _searched(
    cost_ns: Callable[[tuple[int, ...]], float], sizes: Sequence[int], start: tuple[int, ...], seed: int
) -> tuple[int, ...]:
    """Optuna's best point, improved by changing one weight at a time."""
    import optuna  # which most sweeps have no need to load

    def objective(trial: optuna.Trial) -> float:
        return cost_ns(tuple(trial.suggest_categorical(str(at), range(size)) for at, size in enumerate(sizes)))

    with quiet_optuna():
        study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed, n_startup_trials=TRIALS // 3))
        study.enqueue_trial({str(at): value for at, value in enumerate(start)})
        study.optimize(objective, n_trials=TRIALS)
    best = tuple(study.best_params[str(at)] for at in range(len(sizes)))
    for at, size in enumerate(sizes[:MAX_COMBINATIONS]):
        best = min([best, *((*best[:at], value, *best[at + 1 :]) for value in range(size))], key=cost_ns)
    return best


def _with_twins_alike(walk: Walk, calls: Mapping[int, Call], menus: Menus) -> Path:
    """Where twins choose differently, each of their choices is tried for all of them."""
    twins = [rows for rows in _grouped((call.twins, row) for row, call in calls.items()) if len(rows) > 1]
    path = walk.cheapest(menus)
    while path.choices and (split := [rows for rows in twins if len({path.choices[row] for row in rows}) > 1]):
        batch = split[: 1 if len(split) <= MAX_TWINS_TRIED_SINGLY else len(split) // 2]
        seen = {rows: _candidates(Counter(path.choices[row] for row in rows), menus[rows[0]]) for rows in batch}
        trials = [
            menus | {row: each[min(rank, len(each) - 1)] for rows, each in seen.items() for row in rows}
            for rank in range(max(map(len, seen.values())))
        ]
        path, menus = min(((walk.cheapest(trial), trial) for trial in trials), key=lambda pair: pair[0].cost_ns)
    return path


def _candidates(seen: Counter[Choice], menu: Menu) -> list[Menu]:
    """The commonest first; then the same options with the other answer to handing on."""
    ranked = [choice for choice, _ in seen.most_common()]
    flipped = [choice._replace(hands_on=not choice.hands_on) for choice in ranked]
    return [frozenset([choice]) for choice in dict.fromkeys([*ranked, *flipped]) if choice in menu]
