"""When the known scene no longer serves, and which one takes its place."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from halocline.arrays import Floats
from halocline.em.locating import priors
from halocline.em.locating.covariance import DataCovariance
from halocline.em.locating.evidence import LATERAL, TOLERATED, SceneEvidence, departures, excess_misfit
from halocline.em.locating.fitting import SceneFit, evaluate
from halocline.em.locating.hypothesis import Hypothesis
from halocline.em.locating.layers import has_more_than_a_seabed
from halocline.em.locating.limits import MOST_UNLAYERED
from halocline.em.locating.mooring import likelier_placing
from halocline.em.locating.noise import NEIGHBOURS, noise_of, rounding_steps
from halocline.em.locating.reading import WhitenedReading
from halocline.em.locating.rounds import search_afresh
from halocline.em.locating.scan import DipoleScan
from halocline.em.locating.search import SceneSearch
from halocline.em.locating.survey import Survey
from halocline.em.locating.tracking import Belief, Update

SUSPECT = 18.0  # in χ²: a dipole that explains this much is worth a search; noise gives it once in 1,000
NOISE_FALL = 0.8  # with few frequencies, signal passes for noise until a fit has removed it
AMBIGUOUS_M2 = 0.01  # a body's shape is chosen again with more data if the doubt moves it by a decimetre


class Choice(NamedTuple):
    fit: SceneFit
    belief: Belief
    """After the reading."""
    reason: str | None = None
    """Why the scene is not to be believed."""


def read(
    survey: Survey, values: Floats, declared: Floats, model: Floats | float, pooled: int = 1
) -> WhitenedReading:
    noise = noise_of(values - model, survey.frequency_hz, declared, rounding_steps(values))
    return WhitenedReading(survey, values, noise, pooled)


def suspicion(fit: SceneFit, covariance: DataCovariance, any_layering: Floats, scan: DipoleScan) -> float:
    """Above 1 if the scene does not fit, or one more body might."""
    reading, covariance = fit.observation.reading, covariance.plus(fit.freedoms)

    def under(covariance: DataCovariance) -> float:
        best = scan.candidates(reading, covariance.plus(reading.of_nodes(any_layering)), fit.innovation)[0]
        return max(excess_misfit(fit, covariance) / TOLERATED, best.chi_squared / SUSPECT)

    plain = under(covariance)
    return plain if plain < 1 else under(covariance.plus(departures(fit)))


def faint_suspicion(
    fit: SceneFit, calm: DataCovariance, covariance: DataCovariance, scan: DipoleScan
) -> float:
    """Above 1 if a body might explain more than the changes in the water that `calm` lacks.

    A faint body shows mainly in what the receivers share, so that counts here.
    """
    unknowns = np.hstack(
        [fit.freedoms, fit.observation.reading.of_nodes(scan.background.unlayered(fit.hypothesis.levels))]
    )
    calm, covariance = calm.plus(unknowns), covariance.plus(unknowns)
    best = scan.candidates(fit.observation.reading, calm, fit.innovation)[0]
    explained = 2 * (covariance.log_density(fit.innovation) - calm.log_density(fit.innovation))
    return (best.chi_squared - explained) / SUSPECT


def is_stratified(survey: Survey, hypothesis: Hypothesis) -> bool:
    """What the receivers share besides a seabed may be a deep body."""
    return bool(hypothesis.levels["stratification"]) or has_more_than_a_seabed(survey, hypothesis.layers)


def unrest(before: Belief, update: Update, fit: SceneFit) -> float:
    """Above 1 if the scene fits only by a turn or a leap of its layers, and those may be a body's mean."""
    hypothesis, count = fit.hypothesis, fit.hypothesis.layer_count
    if not is_stratified(before.background.survey, hypothesis):
        return 0.0
    leap = fit.shift[:count] @ np.linalg.solve(hypothesis.covariance[:count, :count], fit.shift[:count])
    return float(leap / SUSPECT) + (update.belief is not before)


def against_known_background(update: Update, fit: SceneFit, scan: DipoleScan) -> Choice | None:
    """Bodies that came or went, or receivers that failed. None if it is the background that has changed.

    What has been learned of gains and relief shows a newcomer that one snapshot alone would not.
    """
    background, reading = update.belief.background, update.observation.reading
    base = update.base.plus(reading.of_nodes(background.any_layering))
    search = SceneSearch(SceneEvidence(update.observation, background, base, changes=True), scan)
    levels = fit.hypothesis.levels
    scene = search.best(
        search.evidence.settled(replace(fit.hypothesis, levels=levels | dict.fromkeys(LATERAL, 0)))
    )
    if any(scene.hypothesis.levels[name] for name in LATERAL):
        return None
    hypothesis = replace(scene.hypothesis, levels=levels | {"shape": scene.hypothesis.levels["shape"]})
    fit, covariance = update.fitted(hypothesis, scene.fit.prediction)
    if excess_misfit(fit, covariance.plus(np.hstack([fit.freedoms, departures(fit)]))) > TOLERATED:
        return None
    return Choice(fit, update.posterior(fit))


def afresh(
    reading: WhitenedReading, declared: Floats, known: Hypothesis, other: Survey | None = None
) -> Choice:
    """`other` is how else the receivers may be placed."""
    search, scene = search_afresh(reading, known)
    if other:
        search, scene = likelier_placing(search, scene, other, known)
        reading = scene.fit.observation.reading
    for _ in range(3):
        few = len(reading.survey.frequency_hz) < 2 * NEIGHBOURS
        model = (search.with_one_more(scene) if few else scene).fit.prediction.values
        cleaner = read(reading.survey, reading.values, declared, model, reading.pooled)
        if cleaner.node_noise > NOISE_FALL * reading.node_noise:
            break
        reading = cleaner
        search, scene = search_afresh(reading, scene.hypothesis)
    explained = search.misfit(scene) < TOLERATED
    # With the layers settled, or more data, a doubtful shape may come out otherwise.
    for track in scene.hypothesis.tracks if explained else ():
        if sum(track.ambiguity_m2) > AMBIGUOUS_M2:
            scene = search.best_shape(scene, scene.hypothesis.tracks.index(track))

    # Now that the bodies are chosen, what the receivers share helps to place them.
    background, hypothesis = search.evidence.background, search.evidence.layering(scene).hypothesis
    fit = evaluate(scene.fit.observation, hypothesis)
    unknown = [search.evidence.columns(hypothesis), fit.freedoms, departures(fit)]
    covariance = DataCovariance.white(len(fit.residual)).plus(np.hstack(unknown))
    variation, odds = priors.VARIATIONS["stratification"], []
    for level in range(len(variation.levels)):
        shared = reading.of_nodes(background.modes("stratification", level).columns)
        odds.append(covariance.plus(shared).log_density(fit.innovation) + variation.log_odds * (level > 0))
    levels = hypothesis.levels | {"stratification": int(np.argmax(odds))}
    update = Update(Belief.blank(background, replace(hypothesis, levels=levels)), reading)
    fit, _ = update.fitted(update.hypothesis, fit.prediction)
    belief = update.posterior(fit)
    if not explained:
        return Choice(
            fit, belief, "no sea with a seabed and compact bodies fits the data to within its noise"
        )
    if np.abs(belief.variation("stratification")).max() > MOST_UNLAYERED:
        return Choice(
            fit, belief, "all receivers read something that no layers give, such as an error in phase"
        )
    return Choice(fit, belief)
