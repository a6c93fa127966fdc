"""The weekly digest: stored cases, run again on untested releases and builds."""
