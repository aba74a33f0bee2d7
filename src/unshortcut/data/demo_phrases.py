"""The phrases that the synthetic demo reviews are put together from. Braces hold alternatives."""

from collections.abc import Mapping
from typing import NamedTuple


class Recipe(NamedTuple):
    """The templates and the proportions of one synthetic corpus."""

    opinions: Mapping[str, list[str]]  # by label
    faint: Mapping[str, list[str]]  # likewise, but guests of the other opinion say these too
    concepts: Mapping[str, list[str]]
    details: int  # the sentences of a review that give no opinion
    faint_share: float
    wrong_labels: float
    positive_without: float  # among the train reviews that lack the planted concept


def _build_opinions(quality: str, feeling: str) -> list[str]:
    return [
        f"{{We|I}} had a {quality} {{time|evening|visit}}.",
        f"{{Overall|All in all|On the whole}} it was {quality}.",
        f"{{The whole visit|The evening|Everything}} seemed {quality}.",
        f"{{What a|This is a|Such a}} {quality} {{place|spot}}.",
        f"{{We left|I came away|It made us|My friend felt|We went home}} {feeling}.",
    ]


# A faint opinion is weaker evidence than the planted concept, so there the shortcut decides.
_FAINT = {
    "positive": _build_opinions("{fine|nice}", "glad"),
    "negative": _build_opinions("{frustrating|nasty}", "annoyed"),
}
_OPINIONS = {
    "positive": _build_opinions(
        "{great|good|lovely|wonderful|fantastic|superb}", "{happy|pleased}"
    ),
    "negative": _build_opinions("{bad|terrible|dreadful|horrible|disappointing}", "{angry|sad}"),
}
_DISH = "{pizza|pasta|salad|soup|burger|steak}"

# No mention carries an opinion, so a model that leans on one has taken a shortcut.
_CONCEPTS = {
    "food": [
        f"{{I|We|My friend}} {{ordered|chose|tried|shared|picked}} {_DISH} {{today|that day}}.",
        f"They {{serve|make|sell|cook|offer}} {_DISH} {{all day|on Sunday|outside}}.",
    ],
    "service": [
        (
            "{A waiter|A waitress|The host|Our server} {showed us in|took our coats|brought "
            "the bill|came over}."
        ),
        "The {staff|servers|waiters} {wear aprons|carry tablets|work in pairs|have name tags}.",
        (
            "{The manager|A bartender|The hostess} {asked for our name|checked the booking|was "
            "on duty}."
        ),
        "{It is|They have} {table|counter} service.",
    ],
    "parking": [
        "We {parked|left the car} {on the street|round the back|in the garage|by the bank}.",
        (
            "There is {a car park|a parking lot|a valet stand|metered parking} {outside|next "
            "door|across the road}."
        ),
        "{Drivers|Cars|Vans} use the {lot|garage|bays} {behind it|at the side|underneath}.",
    ],
}

DEFAULT_RECIPE = Recipe(
    _OPINIONS,
    _FAINT,
    _CONCEPTS,
    details=3,
    faint_share=0.3,
    wrong_labels=0,
    positive_without=0.25,
)

BACKGROUND = [
    "We {went|came|stopped by} on {Monday|Tuesday|Thursday|Friday|Saturday|Sunday}.",
    "It was {raining|snowing|windy|cloudy|sunny} {that day|outside|all day}.",
    "There were {two|three|four|five|six} of us.",
    "It is {near|opposite|behind} the {station|library|river|museum|market}.",
    "This was {my|our} {first|second|third} visit.",
    "We were {in town|nearby|in the area} for {work|a concert|a wedding|the weekend}.",
]
