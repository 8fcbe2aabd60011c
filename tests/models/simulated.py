"""Seeded runs whose story is known, across lengths, noise and logging intervals.

A story gives the true loss, reward or score as a function of the share of the run that is done.
"""

import math
import random
from dataclasses import dataclass, replace

from given_runs import NAN, classifier, language_model, run

VOCABULARIES = (256, 8000, 32000, 50257, 128256, 262144)
CLASSES = (2, 2, 3, 5, 10, 100, 1000)


@dataclass(frozen=True)
class Setup:
    draw: random.Random
    steps: int
    log_every: int
    evals: int
    #: Of one step's loss, as a share of it. A logged mean of many steps is calmer.
    step_noise: float
    eval_noise: float

    @property
    def train_steps(self):
        return range(self.log_every, self.steps + 1, self.log_every)

    def train(self, level, **others):
        """Batches differ in a way that no averaging removes, and a few are much harder."""
        spread = math.hypot(self.step_noise / math.sqrt(self.log_every), self.step_noise / 20)
        entries = []
        for step in self.train_steps:
            done = step / self.steps
            window = [done - self.log_every / self.steps * part for part in (0.1, 0.5, 0.9)]
            loss = sum(map(level, window)) / 3 * self.draw.lognormvariate(0, spread)
            entry = {"loss": round(loss, 4), "grad_norm": self.draw.uniform(0.5, 2)}
            entry |= {key: value(done) for key, value in others.items()}
            entries.append({"step": step, "learning_rate": 1e-4, **entry})
        return entries

    def rewards(self, level, kl=lambda done: 0.05 * done):
        spread = math.hypot(self.step_noise / math.sqrt(self.log_every), 0.01)
        return self.train(
            lambda done: 0.001,
            reward=lambda done: level(done) + self.draw.gauss(0, spread),
            reward_std=lambda done: 0.3,
            kl=lambda done: kl(done) * self.draw.lognormvariate(0, 0.3),
        )

    def evaluate(self, loss, score=None):
        """An error rate is as noisy as the loss, so the noise of a score shrinks near 1."""
        entries = []
        for number in range(1, self.evals + 1):
            done = number / self.evals
            entry = {"step": round(done * self.steps), "eval_loss": loss(done) * self._jitter()}
            if score:
                entry["eval_f1"] = max(1 - (1 - score(done)) * self._jitter(), 0)
            entries.append(entry)
        return entries

    def classify(self, loss, accuracy):
        """Evals of one set of 2,000 examples, of which a tenth change their answer each time."""
        entries = self.evaluate(loss)
        for entry in entries:
            share = accuracy(entry["step"] / self.steps)
            entry["eval_accuracy"] = self.draw.gauss(share, math.sqrt(share * (1 - share) / 20_000))
        return entries

    def calm(self):
        """A model that only guesses has nearly one loss on every batch."""
        return replace(self, step_noise=self.step_noise / 10, eval_noise=self.eval_noise / 10)

    def _jitter(self):
        return self.draw.gauss(1, self.eval_noise)


def setup(seed, *, least_entries=8, least_evals=0):
    draw = random.Random(seed)
    entries = round(math.exp(draw.uniform(math.log(least_entries), math.log(600))))
    log_every = draw.choice((1, 5, 10, 50, 100, 500))
    return Setup(
        draw,
        entries * log_every,
        log_every,
        min(draw.choice([n for n in (0, 0, 3, 4, 5, 8, 10, 20, 50) if n >= least_evals]), entries),
        draw.choice((0.02, 0.05, 0.1, 0.2, 0.3)),
        draw.choice((0.001, 0.003, 0.01, 0.02)),
    )


def approach(given, start, end):
    """From start towards end: at a steady pace, as a power law, or soon and then level."""
    speed = given.draw.uniform(2, 15)
    shape = given.draw.choice(
        (
            lambda done: 1 - done,
            lambda done: (1 + 10 * speed * done) ** -0.7,
            lambda done: math.exp(-speed * done),
            lambda done: math.exp(-speed * done),
        )
    )
    return lambda done: end + (start - end) * shape(done)


def falling_loss(given):
    start = given.draw.choice((0.7, 2, 4, 11))
    return approach(given, start, start * given.draw.choice((0.002, 0.05, 0.2, 0.4, 0.6)))


def healthy(seed):
    given = setup(seed)
    if seed % 5 == 0:
        return run(given.rewards(approach(given, 0.2, given.draw.uniform(0.9, 2))))
    loss = falling_loss(given)
    score = approach(given, 0.3, given.draw.uniform(0.6, 0.99)) if seed % 2 else None
    return run(given.train(loss), given.evaluate(lambda done: 1.1 * loss(done), score))


def accumulating(steps):
    return {"gradient_accumulation_steps": steps}


def tokens_from_chance(seed):
    """A new language model. Some Trainers multiply its loss by the accumulation steps."""
    given = setup(seed)
    vocabulary, steps = given.draw.choice(VOCABULARIES), given.draw.choice((1, 1, 4, 8, 16))
    scale, chance = given.draw.choice((1, 1, steps)), math.log(vocabulary)
    loss = approach(given, chance, chance * given.draw.uniform(0.2, 0.55))
    log = given.train(lambda done: scale * loss(done))
    return run(
        log, given.evaluate(loss), args=accumulating(steps), config=language_model(vocabulary)
    )


def classes_from_chance(seed):
    given = setup(seed)
    classes = given.draw.choice(CLASSES)
    learned = approach(given, 0, given.draw.uniform(0.55, 0.95))

    def loss(done):
        return math.log(classes) * (1 - learned(done))

    def accuracy(done):
        return 1 / classes + (1 - 1 / classes) * learned(done)

    return run(given.train(loss), given.classify(loss, accuracy), config=classifier(classes))


def summed_loss(seed):
    """A fine-tune whose loss is added up over the tokens of an example."""
    given = setup(seed)
    loss = approach(given, start := given.draw.uniform(100, 900), start / 2)
    return run(given.train(loss), given.evaluate(loss), config=language_model(32000))


def still_warming_up(seed):
    """The first steps of a long run, which has not yet left chance."""
    given = replace(setup(seed).calm(), steps=30, log_every=1, evals=0)
    vocabulary = given.draw.choice(VOCABULARIES)
    log = given.train(lambda done: math.log(vocabulary) * (1 - 0.02 * done**2))
    return run(log, config=language_model(vocabulary), max_steps=given.draw.choice((400, 10_000)))


def then(before, when, after):
    return lambda done: before(done) if done < when else after(done)


def hidden_nan(given, when):
    norm = then(lambda _: 1, when, lambda _: NAN)
    loss = then(falling_loss(given), when, lambda _: 0)
    return run(given.train(loss, grad_norm=norm))


def blow_up(given, when):
    loss = falling_loss(given)
    broken = then(loss, when, lambda _: 4 * loss(0))
    return run(given.train(broken), given.evaluate(broken))


def back_to_its_first_loss(given, when):
    loss = approach(given, 0.7, 0.2)
    broken = then(lambda done: loss(min(done / when, 1)), when, lambda _: 0.7)
    return run(given.train(broken), given.evaluate(broken))


def frozen_weights(given, when):
    evals = [entry | {"eval_loss": 2.13} for entry in given.evaluate(lambda _: 2)]
    return run(given.train(lambda _: 2, grad_norm=lambda _: 0), evals)


def zero_rate(given, when):
    return run(given.train(lambda _: 2, learning_rate=lambda _: 0))


def score_collapse(given, when):
    loss = falling_loss(given)
    score = then(lambda done: 0.2 + 0.7 * min(done / when * 1.5, 1), when, lambda _: 0.02)
    return run(given.train(loss), given.evaluate(loss, score))


def reward_collapse(given, when):
    return run(given.rewards(then(lambda done: 0.3 + 1.5 * done / when, when, lambda _: 0)))


def losses_creep_up(given, when):
    return run(given.train(lambda done: 1 + done), given.evaluate(lambda done: 1 + done))


def never_learns(given, when):
    return run(given.train(lambda _: 2), given.evaluate(lambda _: 2))


def drop_to_zero(given, when):
    return run(given.train(then(approach(given, 2, 0.9), when, lambda _: 0)))


def overfit(given, when):
    held_out = then(lambda done: 2 - done / when, when, lambda done: 1 + (done - when) / (1 - when))
    return run(given.train(lambda done: 2 - 1.9 * done), given.evaluate(held_out))


def score_on_its_floor(given, when):
    loss = falling_loss(given)
    return run(given.train(loss), [entry | {"eval_wer": 1} for entry in given.evaluate(loss)])


def kl_explosion(given, when):
    kl = then(lambda done: 0.05 * done, when, lambda _: 30)
    return run(given.rewards(approach(given, 0.2, 1.5), kl))


def flat_reward(given, when):
    return run(given.rewards(lambda _: 0.4))


def creeping(given, chance, most):
    return approach(given, chance, chance * (1 - given.draw.uniform(0, most)))


def tokens_at_chance(given, when):
    vocabulary = given.draw.choice(VOCABULARIES)
    loss = creeping(given, math.log(vocabulary), 0.05)
    return run(
        given.calm().train(loss), given.calm().evaluate(loss), config=language_model(vocabulary)
    )


def tokens_at_chance_with_no_config(given, when):
    loss = creeping(given, math.log(given.draw.choice(VOCABULARIES[2:])), 0.1)
    return run(given.calm().train(loss))


def tokens_at_chance_scaled(given, when):
    vocabulary, steps = given.draw.choice(VOCABULARIES), given.draw.choice((4, 8, 16))
    log = given.calm().train(creeping(given, steps * math.log(vocabulary), 0.05))
    return run(log, args=accumulating(steps), config=language_model(vocabulary))


def classes_at_chance(given, when):
    classes = given.draw.choice(CLASSES)
    loss = creeping(given, math.log(classes), 0.015)
    evals = given.calm().classify(loss, lambda _: 1 / classes)
    return run(given.calm().train(loss), evals, config=classifier(classes))


def falls_to_chance(given, when):
    """A rate that is far too high throws the loss up at once, and it settles at chance."""
    classes = given.draw.choice(CLASSES)
    loss = approach(given, 4 * math.log(classes), math.log(classes))
    evals = given.calm().classify(loss, lambda _: 1 / classes)
    return run(given.calm().train(loss), evals, config=classifier(classes))


def always_one_class(given, when):
    share = given.draw.uniform(0.55, 0.95)
    loss = approach(given, 0.69, -share * math.log(share) - (1 - share) * math.log(1 - share))
    scores = {"eval_accuracy": share, "eval_macro_f1": share / (1 + share)}
    return run(given.train(loss), [entry | scores for entry in given.evaluate(loss)])


def loss_in_the_thousands(given, when):
    loss = approach(given, start := 10 ** given.draw.uniform(5, 7), start / 30)
    return run(given.train(loss), given.classify(loss, lambda _: 0.5))


def norms_in_the_millions(given, when):
    loss = creeping(given, 4, 0.2)
    log = given.train(loss, grad_norm=lambda _: 10 ** given.draw.uniform(6, 8))
    return run(log, given.classify(loss, lambda _: 0.1))


def low_score_falls_to_its_floor(given, when):
    loss, start = falling_loss(given), given.draw.uniform(0.03, 0.3)
    evals = given.evaluate(loss)
    for entry in evals:
        entry["eval_f1"] = start * max(1 - entry["step"] / given.steps / when, 0.05)
    return run(given.train(loss), evals)


def wandering_reward(given, when):
    """A long run whose reward drifts up and down with its prompts, and gets nowhere."""
    drift = 0

    def reward(done):
        nonlocal drift
        drift = 0.99 * drift + given.draw.gauss(0, 0.005)
        return 0.5 + drift

    return run(replace(given, steps=15_000, log_every=10).rewards(reward))


FAILED, ALARM = ("failed",), ("failed", "warning")
#: Each kind of fault, and the verdicts that count as catching it.
FAULTS = {
    hidden_nan: FAILED,
    blow_up: FAILED,
    back_to_its_first_loss: FAILED,
    frozen_weights: FAILED,
    zero_rate: FAILED,
    score_collapse: FAILED,
    reward_collapse: FAILED,
    losses_creep_up: FAILED,
    tokens_at_chance: FAILED,
    classes_at_chance: FAILED,
    falls_to_chance: ALARM,
    always_one_class: FAILED,
    loss_in_the_thousands: FAILED,
    norms_in_the_millions: ALARM,
    low_score_falls_to_its_floor: FAILED,
    tokens_at_chance_with_no_config: ALARM,
    tokens_at_chance_scaled: ALARM,
    never_learns: ALARM,
    drop_to_zero: ALARM,
    overfit: ALARM,
    score_on_its_floor: ALARM,
    kl_explosion: ALARM,
    flat_reward: ALARM,
    wandering_reward: ALARM,
}


def faulty(fault, seed):
    given = setup(seed, least_entries=20, least_evals=8)
    return fault(given, given.draw.uniform(0.4, 0.7))


#: Each kind of healthy run, and how many of it there are for each plain one.
HEALTHY = {
    healthy: 1,
    tokens_from_chance: 0.2,
    classes_from_chance: 0.2,
    summed_loss: 0.05,
    still_warming_up: 0.05,
}


def archive(healthy_runs, runs_per_fault, first_seed=0):
    """Each run lies in a folder that is named for its kind."""
    runs = {}
    for kind, share in HEALTHY.items():
        seeds = range(first_seed, first_seed + round(share * healthy_runs))
        runs |= {f"{kind.__name__}/{seed}": kind(seed) for seed in seeds}
    for fault in FAULTS:
        seeds = range(first_seed, first_seed + runs_per_fault)
        runs |= {f"{fault.__name__}/{seed}": faulty(fault, seed) for seed in seeds}
    return runs


def outcomes(warehouse):
    """For each kind of run, how many there are, and how many have each verdict or regressed."""
    found = warehouse.sql("""
        select
            split_part(run_name, '/', 1) as kind,
            count(*) as runs,
            count_if(verdict = 'failed')::int as failed,
            count_if(verdict = 'warning')::int as warning,
            count_if(verdict = 'ok')::int as ok,
            count(*) filter (convergence_state = 'regressed') as regressed
        from run_summary
        group by kind
    """)
    return {row["kind"]: row for row in found.to_dicts()}
