# Submits one run, follows it, and exits with its gate's status. The arguments are those of `trialyard submit`.
set -eu
run="$SCHEDULE-$(date -u +%Y%m%d-%H%M%S)"
trialyard submit "$@" --run-id "$run"
if [ -z "${POLICY:-}" ]; then
    exec trialyard watch "$run"
fi
# The gate takes what is unfinished at its worst, so it decides however the run ended.
trialyard watch "$run" || true
exec trialyard gate "$run" --policy "$POLICY" ${BASELINE:+--baseline "$BASELINE"}
