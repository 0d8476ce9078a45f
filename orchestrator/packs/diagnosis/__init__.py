"""Why objects do not go. `why`, `doctor`, `abandon` and the page all ask `Diagnosis`, so they cannot disagree."""
