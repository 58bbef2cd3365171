"""Tables, types, errors and jobs: what every other layer shares."""
