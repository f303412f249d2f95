"""The constants of adaptation."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    """The values are empirical. `benchmarks/accuracy.py --only sensitivity` halves and doubles each."""

    # How many principal components describe the target.
    components: int = 512
    # Speakers are half centred when their means vary this much, against the variance within a speaker.
    speaker_ratio: float = 0.8
    # An id is worth as much as like voices at this many clips, if its clips' voices have at least this correlation.
    speaker_clips: float = 12.0
    speaker_likeness: float = 0.3

    # The ridge penalty on the components, whose squares add up to 1 for a clip.
    penalty: float = 0.2
    rounds: int = 16
    # Faint emotions have gained what they can after the early rounds, and later ones drift with every change of a clip.
    # So the last round counts only above these log-odds that it found emotions.
    early_rounds: int = 6
    clear_log_odds: float = 2.0
    # A base whose scores spread more widely than this is sure of itself. It is half subdued by this many clips.
    sure_spread: float = 1.5
    sure_clips: float = 100.0
    # The weights of a clip's first scores, and of what the other clips say of it.
    start_weight: float = 0.8
    neighbour_weight: float = 0.6
    # The first pseudo-labels come from standardised scores at this temperature.
    first_temperature: float = 0.5
    # Where self-training is not trusted, a regression of the pseudo-labels weighs this many spreads of the scores.
    reordering: float = 2.0

    # The log-odds that self-training found emotions are even where its agreement with the base is `chance` over about
    # the number of classes, plus `small_sample` * classes / clips. They change by `slope`, and above that point ever
    # faster, by `curvature`, which adds at most `most_clarity`.
    slope: float = 18.0
    curvature: float = 500.0
    most_clarity: float = 18.0
    # These odds weigh the scores, where hedging pays. Trust in what it found has this many times the log-odds.
    decisiveness: float = 2.5
    chance: float = 1.15
    small_sample: float = 3.0
    # They fall as the scores lean toward some classes, once their squared mean is over this share of their variance.
    leaning_weight: float = 9.0
    usual_leaning: float = 0.18
    # A rare class keeps this mean probability, and `rare_release` times the cube of the one that the base gives it.
    rare_share: float = 0.003
    rare_release: float = 8.0
    # Conversation is expected to have this share of neutral segments. To reach it, neutral gains up to these log-odds,
    # or half of that in a target of `few_segments`.
    neutral_share: float = 0.7
    most_neutral_bias: float = 1.0
    few_segments: float = 20.0

    # In the regression on labels, each component is weighted by this power of its variance.
    emphasis: float = 0.2
    # How many labels the most typical clips of a class without any are worth.
    typical_weight: float = 0.3
    # Self-training from this many labels has its full weight. Half as many are needed to overrule the scores so far.
    enough_labels: float = 25.0
    # It also weighs this much for the share of the labels that are of new classes.
    new_class_weight: float = 2.0
    # A new class starts from a few clips, and takes longer to spread.
    new_class_rounds: int = 40
    # Labels hold it in place, so its penalty rises and its start weighs less, by this factor.
    labelled_freedom: float = 4.0
    # The share of the scores so far that lasts, where labels bear them out. It halves at five times `enough_labels`.
    lasting_share: float = 0.7

    # The accuracy of self-training that found emotions, and how many held-out labels an expected accuracy is worth.
    trusted_accuracy: float = 0.88
    accuracy_labels: float = 20.0
