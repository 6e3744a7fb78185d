"""Which rows to ask an author for, whether the goal is met, and how far off it is."""

import math
from dataclasses import dataclass

import numpy as np

from csfm._base import Indices, Mask
from csfm.encoders import advise_on_images, advise_on_prose
from csfm.labeling._goals import Find, Finish, Forecast, Goal, read_goal
from csfm.labeling._model import Refitter
from csfm.labeling._plan import GoalPlan
from csfm.labeling._proof import Proof, rounds_of
from csfm.project import DATA, EARLIER, Answers, Project

# No row is drawn before so many labels, or before the second number while they hold one class.
MIN_LABELS, MIN_LABELS_OF_ONE_CLASS = 20, 1000
MIN_BATCH = 10
# Reviews are picked for what they teach, among this many times their number of likeliest errors.
SHORTLIST = 5
# While this many times the labels so far lie ahead, any row may be picked, as for a new class.
FAR_AHEAD = 2
# With fewer labels to go, a pretrained model is hardly worth its download.
MIN_WORTH_A_DOWNLOAD = 200


@dataclass(frozen=True)
class Asking:
    project: Project
    model: Refitter
    author: str
    overlap: float

    @property
    def goal(self) -> Goal | None:
        with self.project.reading() as ledger:
            return read_goal(ledger.goal)

    def suggest(self, n: int) -> Indices:
        goal = self.goal
        if goal and self.is_done():
            return np.empty(0, dtype=np.int64)
        plan = GoalPlan(self.project, self.model, goal) if goal else None
        answers, blind = self.project.answers(), self.blind_rows()
        is_claimed = self._claimed_by_others(answers)
        is_asked = answers.is_open & ~answers.is_skipped
        first = np.flatnonzero(is_asked & (answers.is_conflict | answers.is_reopened))
        first = np.append(first, blind[is_asked[blind]] if goal else blind[:0])
        rows = answers.without_copies(first[~is_claimed[first]])[:n]

        is_free = is_asked & ~is_claimed & ~answers.with_copies(np.append(first, blind))
        is_free &= np.isin(np.arange(len(is_free)), answers.without_copies(np.flatnonzero(is_free)))
        shared = self._choose_shared(answers, is_claimed, n)[: n - max(len(rows), n > 1)]
        if (n_more := n - len(rows) - len(shared)) > 0:
            if plan:
                more = self._choose(plan, is_free, n_more, bool(len(first)))
            else:
                more = self.model.suggest(self.model.fit(answers), answers, is_free, n_more)
            rows = answers.without_copies(np.append(rows, more[~is_claimed[more]]))
        if (
            goal and len(rows) == 0 and len(shared) < n
        ):  # Nothing else leads to the goal, so these are asked again.
            waiting = np.append(self.blind_rows(), np.flatnonzero(is_claimed))
            last = (waiting[is_asked[waiting]], *map(np.flatnonzero, (is_asked, answers.is_open)))
            rows = answers.without_copies(next(filter(len, last), rows))[: n - len(shared)]
        rows = answers.without_copies(np.append(rows, shared))
        self._record(rows, answers, plan)
        return rows

    def is_done(self) -> bool:
        with self.project.reading() as ledger:
            answers, goal, is_settled = self.project.answers(), self.goal, ledger.is_settled
            if goal is None or not answers.is_open.any():
                return not answers.is_open.any()
            is_disputed = (answers.is_conflict | answers.is_reopened) & ~answers.is_skipped
            if is_disputed.any() or not Proof.of(goal, ledger, answers).holds:
                return False
        if is_settled or isinstance(goal, Find):
            return True
        plan = GoalPlan(self.project, self.model, goal)
        if len(plan.rows) and (_is_too_early(plan) or len(plan.hunt)):
            return False
        self.project.add("settled", self.author)
        return True

    def blind_rows(self) -> Indices:
        """Return the rows that were drawn at random and lack an answer, and their copies."""
        with self.project.reading() as ledger:
            answers, audit = self.project.answers(), ledger.open_audit
            drawn = audit.audit.drawn.tolist() if audit else []
            if (goal := self.goal) and (rounds := rounds_of(goal, ledger)):
                drawn += rounds[-1].rows
        rows = answers.positions(list(dict.fromkeys(drawn)))
        rows = np.append(rows, np.setdiff1d(np.flatnonzero(answers.with_copies(rows)), rows))
        return np.asarray(rows[answers.is_open[rows]])

    def forecast(self, goal: Goal) -> Forecast:
        plan = GoalPlan(self.project, self.model, goal)
        answers, proof, recall, text = plan.answers, plan.proof, None, ""
        if isinstance(goal, Find) and plan.has_model:
            n_found = answers.counts([goal.label], answers.codes)[0]
            recall = float(n_found / (n_found + plan.final.rates.sum()))
            text = f"{n_found:,} rows are found, which is an estimated {recall:.0%} of all. "
        n_left = _count_left(plan)
        if (goal == self.goal and self.is_done()) or n_left == 0:
            return Forecast(0, f"{text}No more labels are needed.", recall)
        if isinstance(goal, Find) and goal.recall is None:
            return Forecast(proof.n_open, f"{text}{proof.n_open:,} rows are unread.", recall)
        if _is_too_early(plan):
            return Forecast(n_left, f"{text}It is too early to forecast the labels needed.", recall)
        amount = f"About {round(n_left, -1):,}" if n_left >= MIN_BATCH else "A few"
        text += f"{amount} more labels are needed"
        if isinstance(goal, Finish):
            text += f" for at most {100 * goal.max_error:g}% of all the labels to be wrong."
        else:
            text += f" to prove a recall of {100 * (goal.recall or 1):g}%."
        if plan.fit and plan.scarce:
            name = min(plan.scarce, key=str)
            text += f" It is still looking for more of {name!r}, which has few examples."
        if n_skipped := proof.n_open - len(plan.rows):
            text += f" The {n_skipped:,} skipped rows count as wrong."
        return Forecast(n_left, text, recall, self._advise(plan))

    def _choose(self, plan: GoalPlan, is_free: Mask, n: int, is_waiting: bool) -> Indices:
        schedule = plan.best.schedule
        if _is_too_early(plan) if plan.fit else not plan.has_model:
            return self.model.suggest(plan.fit, plan.answers, is_free, n)
        if _is_too_early(plan) or not (plan.proof.holds or plan.is_time_to_draw(min(n, MIN_BATCH))):
            return self._choose_reviews(plan, is_free, n)
        if len(hunt := plan.hunt[is_free[plan.hunt]]):
            return np.asarray(hunt[:n])
        if plan.proof.holds or (schedule.n_draws_alone == 0 and len(plan.proof.pending)):
            return hunt
        n_needed = math.ceil(1.2 * schedule.n_draws_alone)
        return plan.draw(min(n, max(n_needed, 1 if is_waiting else MIN_BATCH)), self.author)

    def _choose_reviews(self, plan: GoalPlan, is_free: Mask, n: int) -> Indices:
        """The more reviews lie ahead, the more it counts what they teach the model."""
        schedule, rows = plan.best.schedule, plan.reviews()
        rows = rows[is_free[rows]]
        if plan.fit is None:
            return np.asarray(rows[:n])
        if (can_teach := plan.answers.can_teach[rows])[: schedule.n_reviews].any():
            rows = rows[can_teach]  # Blank rows wait until they alone are worth reviewing.
        n = min(n, max(MIN_BATCH, math.ceil(schedule.n_labels)))
        if plan.best.keeps_round or schedule.n_reviews <= SHORTLIST * n:
            return np.asarray(rows[:n])
        if schedule.n_reviews < FAR_AHEAD * plan.answers.n_given:
            is_free = np.isin(np.arange(len(is_free)), rows[: SHORTLIST * n])
        return self.model.suggest(plan.fit, plan.answers, is_free, n)

    def _claimed_by_others(self, answers: Answers) -> Mask:
        with self.project.reading() as ledger:
            claims = [rows for author, rows in ledger.claims.items() if author != self.author]
            is_mine = answers.with_copies(answers.positions(ledger.claims.get(self.author, [])))
        # What two authors hold is their overlap, and either may answer it.
        held = answers.positions([row for rows in claims for row in rows])
        return np.asarray(answers.with_copies(held) & ~is_mine)

    def _choose_shared(self, answers: Answers, is_claimed: Mask, n: int) -> Indices:
        """Pick rows that another author holds or has answered, to measure their agreement."""
        rng = np.random.default_rng([self.model.seed, answers.n_given])
        if (n_shared := int(self.overlap * n + rng.random())) == 0:
            return np.empty(0, dtype=np.int64)
        with self.project.reading() as ledger:
            authors = {
                row: {a.event.author for a in given} for row, given in ledger.answers.items()
            }
            others = [
                row
                for row, names in authors.items()
                if len(names - {DATA, EARLIER}) == 1 and self.author not in names
            ]
        rows = answers.positions(others)
        rows = np.append(rows[~answers.is_open[rows]], np.flatnonzero(is_claimed & answers.is_open))
        return rng.permutation(rows)[:n_shared]

    def _record(self, rows: Indices, answers: Answers, plan: GoalPlan | None) -> None:
        """Claim the rows, and keep the guesses for them, by which later guesses are calibrated."""
        guesses, scores, forecast = [], [], []
        if plan and plan.has_model:
            guesses = plan.answers.names(plan.guesses[rows]).tolist()
            scores = plan.scores[rows].round(3).tolist()
            forecast = [] if _is_too_early(plan) else [[answers.n_given, _count_left(plan, False)]]
        with self.project.changing() as ledger:
            for name in plan.fit.classes if plan and plan.fit else ():  # Guesses bring classes.
                if name not in ledger.classes and name not in ledger.former_names:
                    self.project.add("class", self.author, name=name)
            if (numbers := answers.numbers[rows].tolist()) != ledger.claims.get(self.author, []):
                sought = plan and plan.sought
                fields = {"guesses": guesses, "scores": scores, "forecast": forecast}
                self.project.add("ask", self.author, rows=numbers, sought=sought, **fields)

    def _advise(self, plan: GoalPlan) -> str:
        classifier, settings = plan.fit and plan.fit.classifier, self.model.settings
        if not classifier or plan.best.schedule.n_reviews < MIN_WORTH_A_DOWNLOAD:
            return ""
        kinds = classifier.column_kinds_.values()
        if "image" in kinds and not settings.image_model:
            return advise_on_images("image_model=")
        return (
            advise_on_prose("text_model=") if "prose" in kinds and not settings.text_model else ""
        )


def _is_too_early(plan: GoalPlan) -> bool:
    return plan.answers.n_given < (MIN_LABELS if plan.has_model else MIN_LABELS_OF_ONE_CLASS)


def _count_left(plan: GoalPlan, with_hunt: bool = True) -> int:
    schedule, n_hunted = plan.best.schedule, len(plan.hunt) if with_hunt else 0
    if plan.proof.holds:
        return n_hunted
    n_left = schedule.n_labels + max(n_hunted - schedule.n_reviews, 0) + len(plan.proof.pending)
    return min(max(round(n_left), 1), plan.proof.n_open)
