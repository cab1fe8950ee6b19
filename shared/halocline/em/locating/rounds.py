"""A search from nothing, in rounds: bodies with the layers held, and then layers with the bodies."""

from dataclasses import replace

from halocline.arrays import Floats
from halocline.em.locating import priors
from halocline.em.locating.background import Background
from halocline.em.locating.covariance import DataCovariance
from halocline.em.locating.evidence import (
    SceneEvidence,
    WeighedFit,
)
from halocline.em.locating.fitting import Observation, evaluate
from halocline.em.locating.hypothesis import Hypothesis
from halocline.em.locating.layers import choose_layers, first_guess
from halocline.em.locating.reading import WhitenedReading
from halocline.em.locating.scan import DipoleScan
from halocline.em.locating.search import WITHIN_REACH, SceneSearch, with_held_layers


def blank_evidence(reading: WhitenedReading, background: Background) -> SceneEvidence:
    """With nothing known of the background but its chart."""
    data = reading.data - reading.of_nodes(background.charted[0][..., None])[:, 0]
    base = DataCovariance.white(len(data)).plus(reading.of_nodes(background.any_layering))
    return SceneEvidence(Observation(reading, data), background, base)


def rough_layers(reading: WhitenedReading, known: Hypothesis) -> tuple[Floats, Background]:
    """The mean of a body's anomaly looks like thin layers, so at first there is only a seabed."""
    survey, white = reading.survey, DataCovariance.white(len(reading.data))
    layers = first_guess(survey, reading.values)
    background = Background(survey, layers, reading.node_noise)
    fit = evaluate(Observation(reading, reading.data), with_held_layers(known, layers, background))
    rough = reading.of_nodes(background.chosen({"gain": 0, "stratification": 2})[0])
    return choose_layers(reading, white.plus(rough), fit.residual, layers, 1)[1], background


def search_afresh(reading: WhitenedReading, known: Hypothesis) -> tuple[SceneSearch, WeighedFit]:
    """Layers, background and bodies from this reading alone, and from what `known` holds of its bodies."""
    survey, (layers, background) = reading.survey, rough_layers(reading, known)
    levels = dict.fromkeys(priors.VARIATIONS, 0) | {"slope": 3, "ridges": 1, "water": 1}
    hypothesis, search, settled = replace(known, levels=levels), None, None
    for _ in range(2 * priors.MOST_BODIES):
        if search is None or not background.is_about(layers):
            background = Background(survey, layers, reading.node_noise)
            search = SceneSearch(blank_evidence(reading, background), DipoleScan(background), search)
        scene = search.evidence.settled(with_held_layers(hypothesis, layers, background))
        # Layers that hardly change what the bodies' scene is worth will not tip the odds of its rivals.
        if settled and hypothesis.tracks and abs(scene.log_odds - settled.log_odds) < WITHIN_REACH:
            break
        better = search.improved(scene)
        if better and search.is_hopeless(scene, better):
            return search, better
        scene = better or scene
        hypothesis, layers = scene.hypothesis, search.evidence.layering(scene).hypothesis.layers
        # Other layers may tip the odds, so they get one more round.
        if not better and (settled or background.is_about(layers)):
            break
        settled = None if better else scene
    assert search is not None
    return search, scene
