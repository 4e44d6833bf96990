# Results go to the run's folder alone.
{}
