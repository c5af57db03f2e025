//! What clforge knows about its targets: descriptions, build plans and link stubs.
