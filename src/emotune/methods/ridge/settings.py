"""The constants of adaptation."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    """The values are empirical. `benchmarks/accuracy.py --only sensitivity` halves and doubles each."""

    # How many principal components describe the target.
    components: int = 512
    # Speakers are half centred when their means vary this much, against the variance within a speaker.
    speaker_ratio: float = 0.8

    # The ridge penalty of self-training, as a share of the target's variance. A third and three times it are tried too.
    penalty: float = 0.0004
    rounds: int = 7
    # The first pseudo-labels come from standardised scores, at this temperature and less this share of their mean.
    first_temperature: float = 0.33
    first_centring: float = 0.5
    # What is left, in the last round, of the scores that self-training started from.
    start_weight: float = 0.25

    # The log-odds that self-training found emotions rise by `slope` with its agreement with the base. They are even at
    # an agreement of `chance` / classes + `small_sample` * classes / clips.
    slope: float = 33.0
    chance: float = 1.4
    small_sample: float = 3.0
    # They also rise with the evenness of the base's predictions.
    evenness_weight: float = 10.0
    # The share of the base's mean score that is taken for a shift is the evenness of its predictions to this power.
    shift_power: float = 20.0
    # A rare class keeps this mean probability, and `rare_release` times the cube of the one that the base gives it.
    rare_share: float = 0.01
    rare_release: float = 16.0

    # In the regression on labels: the prior variances of the scores so far and of the constant, where the components
    # together have 1, and the power of its variance by which each component is weighted.
    score_variance: float = 0.3
    constant_variance: float = 3.0
    emphasis: float = 0.1
    # How many labels the most typical clips of a class without any are worth.
    typical_weight: float = 0.3
    # With this many labels, self-training from them replaces half of self-training without them.
    half_labels: float = 5.0
    # It also weighs this much for the share of the labels that are of new classes.
    new_class_weight: float = 2.0

    # The accuracy of self-training that found emotions, and how many held-out labels an expected accuracy is worth.
    trusted_accuracy: float = 0.88
    accuracy_labels: float = 20.0
