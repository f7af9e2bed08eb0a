//! What users of each release have written. Nothing under a `v*` folder may ever be edited: if it stops compiling or
//! passing, the change that broke it is wrong. A release adds a folder.

mod git_dependency;

mod v0_1 {
    mod derived;
    mod names;
    mod run_time;
}

// Its other files are in `commands.rs`.
mod v0_1_rest {
    mod attributes;
    mod builder;
    mod launches;
    mod loading;
    mod packing;
    mod simulator;
    mod spellings;
    mod tools;
    mod traits;
}

// Its other files are in `commands.rs`, and among the tests of `tests/python/run`.
mod v0_1_1 {
    mod programs;
    mod stored;
}
