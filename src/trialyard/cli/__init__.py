"""Commands: parse, call one function, print."""

from trialyard.core.collector import collect_less_often

collect_less_often()
