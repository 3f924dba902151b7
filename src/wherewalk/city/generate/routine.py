"""The stages of ``routine``, from people to records. Generating and calibrating both run them from here."""

import numpy as np

from wherewalk.city.generate.calendar import Days
from wherewalk.city.generate.diary import Diaries, diaries_of
from wherewalk.city.generate.population import Population, draws_of
from wherewalk.city.generate.sensor import Glimpses, observe
from wherewalk.city.generate.surfaces import Surfaces
from wherewalk.city.generate.traits import Traits, covariates_of, linked_traits, traits_of
from wherewalk.city.generate.venues import Venues
from wherewalk.city.model.routine import HOMES, JOBS, OUTINGS, Routine


class Stages:
    """A city's maps, laid out for one set of parameters."""

    def __init__(self, surfaces: Surfaces, routine: Routine) -> None:
        self.routine = routine
        zone_of, factors = surfaces.zone_of, routine.zone_factors
        homes, jobs = (surfaces.clumped(name, routine.clumping) for name in ("homes", "jobs"))
        # Blurring parts those who would copy one real home or workplace. Outings are rightly shared.
        outings = surfaces.clumped("outings", routine.clumping.clip(0))
        self.venues = Venues.of(outings * factors[OUTINGS][zone_of], zone_of, surfaces.sites)
        jobs = jobs * factors[JOBS][zone_of] * surfaces.factors("job_factors")
        draws = draws_of(surfaces, homes * factors[HOMES][zone_of], jobs, venues=self.venues)
        commutes = np.diff(draws.commutes, prepend=0) * routine.commute_factors
        self.draws = draws._replace(commutes=commutes.cumsum(axis=1))

    def traits(self, people: Population, seed: int) -> Traits:
        """What these people are like."""
        return traits_of(linked_traits(covariates_of(people, seed), self.routine.loadings))

    def diaries(self, people: Population, traits: Traits, days: Days, seed: int) -> Diaries:
        """Where they go."""
        return diaries_of(people, traits, self.venues, days, seed)

    def glimpses(self, people: Population, traits: Traits, days: Days, seed: int) -> Glimpses:
        """What the sensor sees of that."""
        diaries = self.diaries(people, traits, days, seed)
        return observe(people, traits, diaries, self.routine, self.venues, days, seed)
