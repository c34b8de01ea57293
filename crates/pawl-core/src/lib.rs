//! Pawl's gate, identity, states and events, with no clock, disk or network.
