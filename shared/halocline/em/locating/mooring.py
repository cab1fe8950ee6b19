"""Whether submerged receivers lie on mud or are moored in brackish water.

Over flat layers a receiver reads only what is under it, so the two are alike. Bodies, relief and receivers
at other depths tell them apart.
"""

from dataclasses import replace

from halocline.em.locating import priors
from halocline.em.locating.background import Background
from halocline.em.locating.bodies import DEPTH
from halocline.em.locating.evidence import TOLERATED, SceneEvidence, WeighedFit, is_flat
from halocline.em.locating.hypothesis import Hypothesis
from halocline.em.locating.layers import seabed_m
from halocline.em.locating.limits import MOST_LEVELS
from halocline.em.locating.reading import WhitenedReading
from halocline.em.locating.rounds import blank_evidence, rough_layers, search_afresh
from halocline.em.locating.search import BESIDE_MISFIT, SceneSearch, with_held_layers
from halocline.em.locating.survey import Survey


def likelier_placing(
    search: SceneSearch, scene: WeighedFit, other: Survey, known: Hypothesis
) -> tuple[SceneSearch, WeighedFit]:
    """That scene, or the best one with the receivers as `other` has them."""
    own, hypothesis = scene.fit.observation.reading, scene.hypothesis
    plain = is_flat(hypothesis) and not hypothesis.tracks and not hypothesis.faulty
    if len(other.levels) > MOST_LEVELS or (plain and len(other.levels) == len(own.survey.levels) == 1):
        return search, scene
    reading, odds = WhitenedReading(other, own.values, own.noise), _log_odds(search.evidence, scene)
    layers, _ = rough_layers(reading, _with_sides(hypothesis, other.floor_m or float("inf")))
    floor_m = seabed_m(other, layers)
    # One fit of the same bodies costs far less than a search, and mostly rules it out.
    evidence = blank_evidence(reading, Background(other, layers, reading.node_noise))
    alike = evidence.settled(with_held_layers(_with_sides(hypothesis, floor_m), layers, evidence.background))
    if search.misfit(scene) < TOLERATED:
        if alike.log_odds < scene.log_odds - BESIDE_MISFIT:
            return search, scene
        known = alike.hypothesis
    rival_search, rival = search_afresh(reading, _with_sides(known, floor_m))
    return (rival_search, rival) if _log_odds(rival_search.evidence, rival) > odds else (search, scene)


def _log_odds(evidence: SceneEvidence, scene: WeighedFit) -> float:
    # A seabed that receivers lie on is no further interface to be paid for.
    prior = -priors.INTERFACE_LOG_ODDS if evidence.background.survey.floor_m else priors.MOORED_LOG_ODDS
    # The layering takes the water above the receivers as the bodies have fitted it, which has its price.
    fit, count = scene.fit, scene.hypothesis.layer_count
    bodies = evidence.covariance(scene.hypothesis).plus(fit.freedoms[:, count:])
    as_fitted = bodies.log_density(fit.residual + fit.jacobian[:, count:] @ fit.shift[count:])
    price = as_fitted - bodies.plus(fit.freedoms[:, :count]).log_density(fit.innovation)
    return scene.log_odds + evidence.layering(scene).log_odds + prior - price


def _with_sides(hypothesis: Hypothesis, floor_m: float) -> Hypothesis:
    """With each body buried or not as a seabed at that depth has it."""
    buried = [bool(hypothesis.body(body)[DEPTH] > floor_m) for body in range(len(hypothesis.tracks))]
    tracks = (replace(track, buried=each) for track, each in zip(hypothesis.tracks, buried, strict=True))
    return replace(hypothesis, tracks=tuple(tracks))
