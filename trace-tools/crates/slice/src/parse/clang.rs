//! The little of libclang that is needed, behind safe types. It uses nothing newer than version 9.
//!
//! Every call is sound for the same reason: the library is loaded on this thread before a `Unit`
//! exists, and a `Cursor` or `CType` borrows the `Unit` that it came from.

use std::ffi::{CStr, CString, OsStr};
use std::marker::PhantomData;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::ptr::null_mut;

use anyhow::{Result, anyhow, ensure};
use clang_sys::*;

/// Calls libclang.
macro_rules! call {
    ($function:ident($($argument:expr),*)) => {
        // SAFETY: see the module's comment. Pointers are to locals that outlive the call.
        unsafe { $function($($argument),*) }
    };
}

const INSTALL: &str = "Install the package libclang1 (Debian, Ubuntu), clang-libs (Red Hat, Fedora) or \
    libclang (conda-forge, PyPI; these need no root), or set LIBCLANG_PATH to the folder that holds libclang.so";

/// Loads the library for this thread.
pub fn load_library() -> Result<()> {
    load().map_err(|cause| {
        let cause = if cause.starts_with("couldn't find") { "it was not found" } else { &cause };
        anyhow!("slice needs libclang to read C, and {cause}. {INSTALL}")
    })?;
    ensure!(
        clang_Cursor_isAnonymousRecordDecl::is_loaded(),
        "this libclang is older than version 9. {INSTALL}"
    );
    Ok(())
}

fn bytes(string: CXString) -> Vec<u8> {
    let pointer = call!(clang_getCString(string));
    let copy = if pointer.is_null() {
        Vec::new()
    } else {
        // SAFETY: libclang's strings end in a zero, and live until they are disposed of.
        unsafe { CStr::from_ptr(pointer) }.to_bytes().to_vec()
    };
    call!(clang_disposeString(string));
    copy
}

fn text(string: CXString) -> String {
    String::from_utf8_lossy(&bytes(string)).into_owned()
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct File(CXFile);

impl File {
    pub fn path(self) -> PathBuf {
        OsStr::from_bytes(&bytes(call!(clang_getFileName(self.0)))).into()
    }
}

/// A translation unit.
pub struct Unit {
    index: CXIndex,
    raw: CXTranslationUnit,
}

impl Unit {
    pub fn parse(path: &Path, arguments: &[String]) -> Result<Self> {
        let name = CString::new(path.as_os_str().as_bytes())?;
        let arguments = arguments.iter().map(|word| CString::new(&**word)).collect::<Result<Vec<_>, _>>()?;
        let words: Vec<_> = arguments.iter().map(|word| word.as_ptr()).collect();
        let index = call!(clang_createIndex(0, 0));
        let count = words.len() as i32;
        // Without this record, libclang does not know what `#if` has left out.
        let options = CXTranslationUnit_DetailedPreprocessingRecord;
        let raw = call!(clang_parseTranslationUnit(
            index,
            name.as_ptr(),
            words.as_ptr(),
            count,
            null_mut(),
            0,
            options
        ));
        let unit = Self { index, raw };
        ensure!(!raw.is_null(), "libclang could not read {}", path.display());
        Ok(unit)
    }

    pub fn cursor(&self) -> Cursor<'_> {
        Cursor(call!(clang_getTranslationUnitCursor(self.raw)), PhantomData)
    }

    /// Each error, with the file that it is in.
    pub fn errors(&self) -> Vec<(PathBuf, String)> {
        let describe = |index| {
            let diagnostic = call!(clang_getDiagnostic(self.raw, index));
            let error = (call!(clang_getDiagnosticSeverity(diagnostic)) >= CXDiagnostic_Error).then(|| {
                let place = Location(call!(clang_getDiagnosticLocation(diagnostic))).expansion();
                let options = CXDiagnostic_DisplaySourceLocation;
                (place.file.path(), text(call!(clang_formatDiagnostic(diagnostic, options))))
            });
            call!(clang_disposeDiagnostic(diagnostic));
            error
        };
        (0..call!(clang_getNumDiagnostics(self.raw))).filter_map(describe).collect()
    }

    /// The files that were read, the source itself first, apart from the system's headers.
    pub fn own_files(&self) -> Vec<PathBuf> {
        extern "C" fn note(file: CXFile, _: *mut CXSourceLocation, _: u32, files: CXClientData) {
            // SAFETY: `files` is the vector below.
            unsafe { &mut *files.cast::<Vec<File>>() }.push(File(file));
        }
        let mut files: Vec<File> = Vec::new();
        call!(clang_getInclusions(self.raw, note, (&raw mut files).cast()));
        files.into_iter().filter(|&file| !self.location(file, 0).in_system_header()).map(File::path).collect()
    }

    /// The parts of a file that `#if` leaves out.
    pub fn skipped(&self, file: File) -> Vec<Range<usize>> {
        let list = call!(clang_getSkippedRanges(self.raw, file.0));
        // SAFETY: libclang returns a list of `count` ranges, which lives until it is disposed of.
        let ranges: Vec<_> =
            unsafe { (0..(*list).count as usize).map(|index| *(*list).ranges.add(index)).collect() };
        call!(clang_disposeSourceRangeList(list));
        let offset = |location| Location(location).expansion().offset;
        ranges
            .into_iter()
            .map(|range| offset(call!(clang_getRangeStart(range)))..offset(call!(clang_getRangeEnd(range))))
            .collect()
    }

    pub fn location(&self, file: File, offset: usize) -> Location {
        Location(call!(clang_getLocationForOffset(self.raw, file.0, offset as u32)))
    }

    /// The token at a location as it is spelt, even in the body of a macro.
    pub fn token_at(&self, location: Location) -> String {
        let (mut tokens, mut count) = (null_mut(), 0);
        let range = call!(clang_getRange(location.0, location.0));
        call!(clang_tokenize(self.raw, range, &mut tokens, &mut count));
        if count == 0 {
            return String::new();
        }
        let spelling = text(call!(clang_getTokenSpelling(self.raw, *tokens)));
        call!(clang_disposeTokens(self.raw, tokens, count));
        spelling
    }
}

impl Drop for Unit {
    fn drop(&mut self) {
        call!(clang_disposeTranslationUnit(self.raw));
        call!(clang_disposeIndex(self.index));
    }
}

#[derive(Clone, Copy)]
pub struct Location(CXSourceLocation);

pub struct Position {
    pub file: File,
    pub line: u32,
    pub offset: usize,
}

impl Location {
    /// Where it is, or where the outermost macro that it came from is used.
    pub fn expansion(self) -> Position {
        let (mut file, mut line, mut offset) = (null_mut(), 0, 0);
        call!(clang_getExpansionLocation(self.0, &mut file, &mut line, null_mut(), &mut offset));
        Position { file: File(file), line, offset: offset as usize }
    }

    /// As `expansion`, but a macro's argument is where it is written.
    pub fn written(self) -> Position {
        let (mut file, mut line, mut offset) = (null_mut(), 0, 0);
        call!(clang_getFileLocation(self.0, &mut file, &mut line, null_mut(), &mut offset));
        Position { file: File(file), line, offset: offset as usize }
    }

    pub fn in_system_header(self) -> bool {
        call!(clang_Location_isInSystemHeader(self.0)) != 0
    }
}

impl PartialEq for Location {
    fn eq(&self, other: &Self) -> bool {
        call!(clang_equalLocations(self.0, other.0)) != 0
    }
}

/// A node of the syntax tree.
#[derive(Clone, Copy)]
pub struct Cursor<'u>(CXCursor, PhantomData<&'u Unit>);

impl<'u> Cursor<'u> {
    fn wrap(raw: CXCursor) -> Self {
        Self(raw, PhantomData)
    }

    pub fn kind(self) -> CXCursorKind {
        self.0.kind
    }

    pub fn children(self) -> Vec<Self> {
        extern "C" fn note(child: CXCursor, _: CXCursor, all: CXClientData) -> CXChildVisitResult {
            // SAFETY: `all` is the vector below.
            unsafe { &mut *all.cast::<Vec<CXCursor>>() }.push(child);
            CXChildVisit_Continue
        }
        let mut all: Vec<CXCursor> = Vec::new();
        call!(clang_visitChildren(self.0, note, (&raw mut all).cast()));
        all.into_iter().map(Self::wrap).collect()
    }

    pub fn is_preprocessing(self) -> bool {
        call!(clang_isPreprocessing(self.kind())) != 0
    }

    pub fn is_expression(self) -> bool {
        call!(clang_isExpression(self.kind())) != 0
    }

    pub fn operands(self) -> Vec<Self> {
        self.children().into_iter().filter(|child| child.is_expression()).collect()
    }

    pub fn name(self) -> String {
        text(call!(clang_getCursorSpelling(self.0)))
    }

    pub fn ty(self) -> CType<'u> {
        CType::canonical(call!(clang_getCursorType(self.0)))
    }

    pub fn result_type(self) -> CType<'u> {
        CType::canonical(call!(clang_getCursorResultType(self.0)))
    }

    pub fn parameters(self) -> Vec<Self> {
        let count = call!(clang_Cursor_getNumArguments(self.0)).max(0) as u32;
        (0..count).map(|index| Self::wrap(call!(clang_Cursor_getArgument(self.0, index)))).collect()
    }

    pub fn referenced(self) -> Self {
        Self::wrap(call!(clang_getCursorReferenced(self.0)))
    }

    /// The first declaration of the same thing.
    pub fn canonical(self) -> Self {
        Self::wrap(call!(clang_getCanonicalCursor(self.0)))
    }

    pub fn parent(self) -> Self {
        Self::wrap(call!(clang_getCursorSemanticParent(self.0)))
    }

    pub fn linkage(self) -> CXLinkageKind {
        call!(clang_getCursorLinkage(self.0))
    }

    pub fn storage(self) -> CX_StorageClass {
        call!(clang_Cursor_getStorageClass(self.0))
    }

    pub fn field_offset(self) -> i64 {
        call!(clang_Cursor_getOffsetOfField(self.0))
    }

    pub fn location(self) -> Location {
        Location(call!(clang_getCursorLocation(self.0)))
    }

    pub fn start(self) -> Location {
        let extent = call!(clang_getCursorExtent(self.0));
        Location(call!(clang_getRangeStart(extent)))
    }

    pub fn end(self) -> Location {
        let extent = call!(clang_getCursorExtent(self.0));
        Location(call!(clang_getRangeEnd(extent)))
    }

    /// The value of an integer constant. Side effects do not stop libclang, so the caller rules them out.
    pub fn integer(self) -> Option<i64> {
        let result = call!(clang_Cursor_Evaluate(self.0));
        if result.is_null() {
            return None;
        }
        let is_integer = call!(clang_EvalResult_getKind(result)) == CXEval_Int;
        let value = is_integer.then(|| call!(clang_EvalResult_getAsLongLong(result)));
        call!(clang_EvalResult_dispose(result));
        value
    }
}

impl PartialEq for Cursor<'_> {
    fn eq(&self, other: &Self) -> bool {
        call!(clang_equalCursors(self.0, other.0)) != 0
    }
}

impl Eq for Cursor<'_> {}

impl std::hash::Hash for Cursor<'_> {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        state.write_u32(call!(clang_hashCursor(self.0)));
    }
}

/// A type, with typedefs resolved.
#[derive(Clone, Copy)]
pub struct CType<'u>(CXType, PhantomData<&'u Unit>);

impl<'u> CType<'u> {
    fn canonical(raw: CXType) -> Self {
        Self(call!(clang_getCanonicalType(raw)), PhantomData)
    }

    pub fn kind(self) -> CXTypeKind {
        self.0.kind
    }

    pub fn name(self) -> String {
        text(call!(clang_getTypeSpelling(self.0)))
    }

    pub fn size(self) -> Option<u32> {
        // libclang crashes when asked for the size of the type that it gives to built-in functions.
        (self.kind() != CXType_Unexposed).then(|| call!(clang_Type_getSizeOf(self.0)))?.try_into().ok()
    }

    pub fn is_const(self) -> bool {
        call!(clang_isConstQualifiedType(self.0)) != 0
    }

    pub fn is_array(self) -> bool {
        [CXType_ConstantArray, CXType_IncompleteArray, CXType_VariableArray].contains(&self.kind())
    }

    /// What a pointer points to, or an array is made of.
    pub fn inner(self) -> Option<Self> {
        if self.is_array() {
            return Some(Self::canonical(call!(clang_getArrayElementType(self.0))));
        }
        (self.kind() == CXType_Pointer).then(|| Self::canonical(call!(clang_getPointeeType(self.0))))
    }

    /// Whether a size in it is computed at run time.
    pub fn is_variable(self) -> bool {
        self.kind() == CXType_VariableArray || self.inner().is_some_and(Self::is_variable)
    }

    pub fn declaration(self) -> Cursor<'u> {
        Cursor::wrap(call!(clang_getTypeDeclaration(self.0)))
    }

    pub fn fields(self) -> Vec<Cursor<'u>> {
        extern "C" fn note(field: CXCursor, all: CXClientData) -> CXVisitorResult {
            // SAFETY: `all` is the vector below.
            unsafe { &mut *all.cast::<Vec<CXCursor>>() }.push(field);
            CXVisit_Continue
        }
        let mut all: Vec<CXCursor> = Vec::new();
        call!(clang_Type_visitFields(self.0, note, (&raw mut all).cast()));
        all.into_iter().map(Cursor::wrap).collect()
    }
}
