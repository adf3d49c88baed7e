//! Runs and checks kernel launches.
