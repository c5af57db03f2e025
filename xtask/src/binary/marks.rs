//! The facts about a linked file over which some loader stops.

/// What was seen. Which loader minds, and until which release, is for the rules to say.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mark {
    /// Headers or tables that contradict each other, or lack a part.
    Malformed,
    /// What `objcopy --only-keep-debug` leaves.
    OnlySymbols,

    /// Thread-local variables that the loader has to lay out.
    ElfTls,
    /// A library reaches its own thread-local variables at a fixed offset.
    InitialExecTls,
    /// An Arm program's thread-local variables start among bionic's own slots.
    UnderalignedTls,
    X86TlsDescriptors,
    Relr,
    AndroidRelr,
    PackedRelocations,
    Ifunc,
    /// A relocation of a type, or in a table, that bionic does not take on that machine.
    ForeignRelocation,
    /// In a library. The kernel, which maps programs, minds neither this nor the next.
    WritableCode,
    BadSectionHeaders,
    /// With pages of 16 KiB, some bytes get the protection of their neighbours.
    SharedPage,
    /// In a library.
    ExecutableStack,
    /// Its header or its ABI note names another kernel than Linux.
    OtherKernel,
    /// It needs a level of x86-64 above the first.
    IsaLevel,

    /// It is for iOS or another of Apple's systems.
    OtherPlatform,
    ChainedFixups,
    MisalignedTable,
    /// A library or a search path is named twice.
    RepeatedCommand,
    /// A program that is static, or is not position-independent, on arm64.
    FixedProgram,
    /// It offers the symbols of other libraries as its own.
    Reexports,
    StaleSignature,
    /// Its signature has no SHA-256 hashes.
    UnreadSignature,
}
