"""The cheapest way to a goal, as the model sees it: which rows to review, and when to draw."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import expit, logit

from csfm._base import UNLABELED, Array, Codes, Floats, Indices
from csfm.labeling._goals import Find, Finish, Goal
from csfm.labeling._model import Fitted, Prediction, Refitter
from csfm.labeling._proof import Proof
from csfm.project import Answers, Project
from csfm.stats import Schedule, calibrate, draw_rows, keyed_generator, schedule_labels

# The model is refitted when its labels have grown by these shares.
GROWTH, SEARCH_GROWTH = 0.08, 0.02
# The priors and their firmness for `calibrate`. A guess's score is the logit of the model's doubt,
# which a model of suggested rows overstates a little. In a search it is the log of how early the
# row is ranked. Both priors were chosen on the sets of bench/labeling/goals.py.
GUESS_PRIOR, RANK_PRIOR = ((-0.3, 1.05), (2.0, 30.0)), ((-6.0, 2.0), (0.01, 0.1))
MIN_UNCERTAINTY, BLANK_PRIOR_ANSWERS = 1e-4, 100
# A class is being missed if the wrong guesses are estimated to hide over this share of it.
MAX_MISSED = 0.15
# A model cannot see the rows that it is surest to miss, least of all with two classes. So a goal
# with k classes aims at AIM (1 - 1 / k) times that share, which held on the reviews in bench/.
AIM = 4 / 3
# A class with k examples, and fewer than this, is sought until PATIENCE / k labels bring no other.
# The classes but the commonest share that patience, since a job of many has a long tail.
MIN_EXAMPLES, PATIENCE = 10, 600
# A round bets on a little less than is needed, so that a few skipped or new rows do not end it.
TARGET_SHARE = 0.75


def max_missed(max_error: float) -> float:
    return max(MAX_MISSED, 2 * max_error)


@dataclass(frozen=True)
class Option:
    """Going on with the latest round, or else starting one with the model's guesses."""

    keeps_round: bool
    guesses: Codes  # for each open row that is not skipped, as are the rates
    rates: Floats  # the chance that the guess is wrong
    schedule: Schedule


class GoalPlan:
    """Made for the answers of one moment. Making it may refit the model."""

    def __init__(self, project: Project, model: Refitter, goal: Goal) -> None:
        self.project, self.model, self.goal = project, model, goal
        self.fit: Fitted | None = None
        self.ranking: Floats | None = None
        if isinstance(goal, Find):
            self.ranking = model.rank(project.answers(), goal.label, SEARCH_GROWTH)
        else:
            self.fit = model.fit(project.answers(), GROWTH)
            labels, indices = self.prediction.guesses
        with project.reading() as ledger:
            if isinstance(goal, Find):
                self.guesses = np.full(len(project.numbers), ledger.code_of(goal.label))
            else:
                codes = [ledger.code_of(ledger.current(label)) for label in labels]
                self.guesses = np.array(codes)[indices]
            self.answers: Answers = project.answers()
            self.proof = Proof.of(goal, ledger, self.answers)
            self._asked = [
                (row, *guess)
                for (sought, row), guess in ledger.asked.items()
                if self.sought == (None if sought is None else ledger.labels[sought])
            ]
        self.rows = np.flatnonzero(self.answers.is_open & ~self.answers.is_skipped)

    @property
    def sought(self) -> Any:
        return self.goal.label if isinstance(self.goal, Find) else None

    @property
    def has_model(self) -> bool:
        return self.ranking is not None or bool(self.fit and self.fit.classifier)

    @cached_property
    def prediction(self) -> Prediction:
        assert self.fit
        return self.model.predict(self.fit)

    @cached_property
    def scores(self) -> Floats:
        """How doubtful each row's guess is, before calibration."""
        if self.fit:
            return _score(self.prediction.uncertainty)
        scores, is_blank = np.zeros(len(self.guesses)), self.answers.is_blank
        if self.ranking is not None:
            rows = self.rows[~is_blank[self.rows]]
            order = rows[np.argsort(-self.ranking[rows], kind="stable")]
            scores[order] = np.log(len(scores) / (self.answers.n_given + 1 + np.arange(len(order))))
            intercept, slope = self._calibration
            scores[is_blank] = (logit(self._rate_among_blanks()) - intercept) / slope
        return scores

    @cached_property
    def best(self) -> Option:
        return min(self._options, key=lambda option: option.schedule.n_labels)

    @cached_property
    def final(self) -> Option:
        """The guesses that would be the final labels if the goal were met now."""
        if self.proof.n_open <= self.proof.n_allowed:
            return self._options[-1]
        return self._options[0] if self.proof.holds else self.best

    def is_time_to_draw(self, batch_size: int) -> bool:
        """A search first asks for the likeliest rows, even where draws would cost no more."""
        schedule = self.best.schedule
        if isinstance(self.goal, Find) and (
            self.goal.recall is None or self.best.rates.sum() > 2 * (self.proof.n_allowed + 1)
        ):
            return False
        return schedule.n_draws_alone <= schedule.n_labels + batch_size / 2

    def reviews(self) -> Indices:
        """Return the open rows, the likeliest error first."""
        return np.asarray(self.rows[np.argsort(-self.best.rates, kind="stable")])

    def missed(self, option: Option) -> tuple[Floats, Floats, Array]:
        """Estimate each class's size, and what the guesses hide of it: in all, and by row."""
        prediction, answers = self.prediction, self.answers
        members = answers.members(prediction.classes)
        uncertainty = prediction.uncertainty_of(self.rows, members, option.guesses)
        is_guessed, probabilities = members[option.guesses], prediction.probabilities[self.rows]
        scale = (option.rates / np.maximum(uncertainty, MIN_UNCERTAINTY)).astype(np.float32)[
            :, None
        ]
        hidden = np.where(is_guessed, 0, probabilities) * scale
        right = np.where(is_guessed, 1 - np.minimum((1 - probabilities) * scale, 1), 0).sum(axis=0)
        missed = hidden.sum(axis=0)
        return answers.counts(prediction.classes, answers.codes) + right + missed, missed, hidden

    @cached_property
    def hunt(self) -> Indices:
        """The rows to review so that no class is being missed, the most promising first."""
        if not (isinstance(self.goal, Finish) and self.has_model and len(self.rows)):
            return self.rows[:0]
        sizes, missed, hidden = self.missed(self.final)
        aim = AIM * (1 - 1 / max(len(sizes), 2))
        excess = missed - aim * max_missed(self.goal.max_error) * sizes - 0.5
        promise = np.zeros(len(self.rows))
        for column in np.flatnonzero(excess > 0):
            order = np.argsort(-hidden[:, column], kind="stable")
            order = order[: hidden[order, column].cumsum().searchsorted(excess[column]) + 1]
            promise[order] += hidden[order, column]
        for name, n_left in self.scarce.items():
            chances = self.prediction.probabilities[self.rows, self.prediction.classes.index(name)]
            order = np.argsort(-chances, kind="stable")[:n_left]
            promise[order] += chances[order] + 1e-9
        order = np.argsort(-promise, kind="stable")[: np.count_nonzero(promise)]
        return np.asarray(self.rows[order])

    @cached_property
    def scarce(self) -> dict[Any, int]:
        """The small classes with too few examples for an estimate, and how long to look on."""
        answers, classes = self.answers, self.prediction.classes
        given = np.flatnonzero(~answers.is_open & (answers.turns != 0))
        given = given[np.argsort(answers.turns[given].clip(0), kind="stable")]
        n_from_data, codes = int(np.sum(answers.turns[given] < 0)), answers.codes[given]
        counts, members = answers.counts(classes, codes), answers.members(classes)
        patience = min(PATIENCE, len(answers.codes) // 3) // max(len(classes) - 1, 1)
        is_small = counts + answers.counts(classes, self.final.guesses) <= self.proof.n_allowed
        waits = {}
        for column in np.flatnonzero(is_small & (counts > 0) & (counts < MIN_EXAMPLES)):
            n_then = max(np.flatnonzero(members[codes, column])[-1] + 1, n_from_data)
            waits[classes[column]] = patience // counts[column] - (len(given) - n_then)
        return {name: int(wait) for name, wait in waits.items() if wait > 0}

    def draw(self, n: int, author: str) -> Indices:
        """Draw rows blind, and put that on record before anyone can answer them."""
        option, project = self.best, self.project
        rates = np.ones(len(self.guesses))
        rates[self.rows] = option.rates
        with project.changing() as ledger:
            project.check_rows_are_current()
            answers = project.answers()
            proof, is_drawable = (
                Proof.of(self.goal, ledger, answers),
                answers.is_open & ~answers.is_skipped,
            )
            is_same_round = proof.round is self.proof.round
            if not option.keeps_round and is_same_round and is_drawable.any():
                self._start_round(np.flatnonzero(is_drawable), proof, author)
                proof = Proof.of(self.goal, ledger, answers := project.answers())
            rows = np.flatnonzero(is_drawable & (proof.guesses != UNLABELED))
            n_excluded, played = proof.n_allowed + 1 - (proof.n_open - len(rows)), proof.round
            if played is None or len(rows) == 0 or n_excluded < played.target:
                return rows[:0]  # Another author has changed the project meanwhile.
            numbers = answers.numbers[rows]
            state = len(ledger.rounds), len(played.rows), numbers, proof.guesses[rows]
            rng, risk = keyed_generator(self.model.seed, *state), option.schedule.risk
            drawn, chances, stake = draw_rows(rng, rates[rows], n_excluded, played.target, risk, n)
            last_batch = played.batches[-1] if played.batches else -1
            project.add(
                "draw",
                author,
                round_event=played.event,
                removed=np.setdiff1d(
                    played.pool[played.left > last_batch], numbers, assume_unique=True
                ),
                rows=numbers[drawn].tolist(),
                chances=chances.tolist(),
                min_chance=1 / (risk / stake + played.target),
                stake=stake,
            )
        return np.asarray(rows[drawn])

    def _start_round(self, rows: Indices, proof: Proof, author: str) -> None:
        rows = rows[np.argsort(self.answers.numbers[rows])]
        codes, guesses = np.unique(self.guesses[rows], return_inverse=True)
        n_excluded = proof.n_allowed + 1 - (proof.n_open - len(rows))
        self.project.add(
            "round",
            author,
            sought=self.sought,
            target=max(1, int(TARGET_SHARE * n_excluded)),
            pool=self.answers.numbers[rows],
            labels=[self.project.ledger.labels[code] for code in codes],
            guesses=guesses,
        )

    @cached_property
    def _options(self) -> list[Option]:
        """The latest round comes first, so that it wins a tie."""
        proof, rows, answers = self.proof, self.rows, self.answers
        n_excluded = proof.n_allowed + 1 - (proof.n_open - len(rows))
        needed, rates = (
            -math.log(self.goal.delta) - proof.log_next_capital,
            self._rates(self.scores[rows]),
        )
        schedule = schedule_labels(rates, n_excluded, lambda found: np.full_like(found, needed))
        fresh = Option(False, self.guesses[rows], rates, schedule)
        if proof.draws is None or (n_excluded < proof.draws.target and not proof.holds):
            return [fresh]
        is_covered = proof.guesses[rows] != UNLABELED
        guesses = np.where(is_covered, proof.guesses[rows], fresh.guesses)
        if self.fit:
            members = answers.members(self.prediction.classes)
            rates = self._rates(_score(self.prediction.uncertainty_of(rows, members, guesses)))
        min_reviews = max(0, int(np.sum(~is_covered)) - (n_excluded - proof.draws.target))
        counted = np.where(is_covered, rates, 1)
        schedule = schedule_labels(counted, n_excluded, proof.log_needed, min_reviews)
        return [Option(True, guesses, rates if proof.holds else counted, schedule), fresh]

    def _rate_among_blanks(self) -> float:
        """No model can rank a blank row, so it starts at the share of all rows that is found."""
        answers = self.answers
        is_found = answers.members([self.sought])[answers.codes, 0]
        expected = BLANK_PRIOR_ANSWERS * (is_found.sum() + 1) / (len(is_found) + 2)
        given = is_found[answers.is_blank & ~answers.is_open]
        return float((given.sum() + expected) / (len(given) + BLANK_PRIOR_ANSWERS))

    def _rates(self, scores: Floats) -> Floats:
        intercept, slope = self._calibration
        return np.asarray(expit(intercept + slope * scores).clip(1e-6, 0.999), dtype=np.float64)

    @cached_property
    def _calibration(self) -> tuple[float, float]:
        rows, guesses, scores = np.array(self._asked).reshape(-1, 3).T
        answers = self.answers
        codes = answers.codes_by_number[rows.astype(np.int64)]
        if isinstance(self.goal, Find):
            is_wrong, prior = answers.members([self.goal.label])[codes, 0], RANK_PRIOR
        else:
            is_wrong, prior = codes != answers.merged[guesses.astype(np.int64)], GUESS_PRIOR
        scores, is_wrong = scores[codes != UNLABELED], is_wrong[codes != UNLABELED]
        weights = np.linspace(0, 1, len(scores) + 1)[1:] ** 2  # Later models are more like today's.
        return calibrate(scores, is_wrong, weights, *prior)


def _score(uncertainty: Floats) -> Floats:
    return np.asarray(
        logit(np.clip(uncertainty, MIN_UNCERTAINTY, 1 - MIN_UNCERTAINTY), dtype=np.float64)
    )
