//! Pawl's MCP wire, upstreams and gateway.
