//! The user's own compiler. It judges the sources, and says which macros and folders of headers
//! libclang has to use to see the same program. So libclang needs no headers of its own.

use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::Mutex;

use anyhow::{Context, Result, bail, ensure};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::project::{self, Input, Sources};

/// What glibc's and GCC's headers use of GCC, and libclang lacks.
const FOR_GCC_HEADERS: &[&str] = &[
    "-D_Float32=float",
    "-D_Float32x=double",
    "-D_Float64=double",
    "-D_Float64x=long double",
    "-D_Float128=long double",
    "-D__malloc__(...)=__malloc__",
    "-D__builtin_va_arg_pack()=0",
    "-D__builtin_va_arg_pack_len()=0",
    // libclang refuses these on `_Atomic` objects. The plain operations have the same dependences.
    "-D__atomic_load(p,to,order)=(*(to)=*(p))",
    "-D__atomic_store(p,from,order)=(*(p)=*(from))",
    "-D__atomic_exchange(p,from,to,order)=(*(to)=*(p),*(p)=*(from))",
    "-D__atomic_compare_exchange(p,old,new,...)=(*(p)==*(old)?(*(p)=*(new),1):(*(old)=*(p),0))",
    "-D__atomic_fetch_add(p,by,order)=(*(p)+=(by))",
    "-D__atomic_fetch_sub(p,by,order)=(*(p)-=(by))",
    "-D__atomic_fetch_and(p,by,order)=(*(p)&=(by))",
    "-D__atomic_fetch_or(p,by,order)=(*(p)|=(by))",
    "-D__atomic_fetch_xor(p,by,order)=(*(p)^=(by))",
];

pub struct Compiler {
    mpicc: String,
    known: Mutex<FxHashMap<Vec<String>, Vec<String>>>,
}

impl Compiler {
    /// The sources, all of which compile, and their compiler.
    pub fn with_inputs(sources: &Sources) -> Result<(Vec<Input>, Self)> {
        let mut inputs = project::inputs(sources.paths, sources.flags)?;
        let compiler = Self { mpicc: sources.mpicc.unwrap_or("mpicc").to_owned(), known: Mutex::default() };
        for input in inputs.iter_mut().filter(|_| sources.mpicc.is_some()) {
            input.compiler = None;
        }
        compiler.check(&mut inputs)?;
        Ok((inputs, compiler))
    }

    pub fn name<'a>(&'a self, input: &'a Input) -> &'a str {
        input.compiler.as_deref().unwrap_or(&self.mpicc)
    }

    fn run(
        &self,
        name: &str,
        input: &Input,
        prepare: impl FnOnce(&mut Command) -> &mut Command,
    ) -> Result<Output> {
        let mut command = Command::new(name);
        let output =
            prepare(command.current_dir(&input.directory).env("LC_ALL", "C").stdin(Stdio::null())).output();
        output.with_context(|| {
            format!("cannot run {name}. Load your MPI's module, or name its compiler with --mpicc")
        })
    }

    /// Refuses sources that do not compile. Where a database's compiler is not on this machine, or does
    /// not find `mpi.h`, `mpicc` takes its place.
    fn check(&self, inputs: &mut [Input]) -> Result<()> {
        let check = |input: &mut Input| {
            let mut outcome = self.complaint(input, &input.given);
            let lacks_mpi =
                |message: &String| message.contains("mpi.h: No such") || message.contains("'mpi.h' file");
            let is_unfit = outcome.as_ref().map_or(true, |message| message.as_ref().is_some_and(lacks_mpi));
            if is_unfit && input.compiler.take().is_some() {
                outcome = self.complaint(input, &input.given);
            }
            match outcome? {
                Some(message) => {
                    bail!(
                        "{} does not compile. Its flags, such as -I and -D, go after `--`.\n{message}",
                        input.name
                    )
                }
                None => Ok(()),
            }
        };
        inputs.par_iter_mut().map(check).collect::<Vec<_>>().into_iter().collect()
    }

    /// The compiler's message, if a file does not compile as `input` is compiled.
    pub fn complaint(&self, input: &Input, file: &Path) -> Result<Option<String>> {
        let output = self.run(self.name(input), input, |command| {
            command.args(&input.flags).arg("-fsyntax-only").arg(file)
        })?;
        Ok((!output.status.success()).then(|| String::from_utf8_lossy(&output.stderr).trim_end().to_owned()))
    }

    /// Builds a program from one file for each input. `probes` are a header for each file, and one more source.
    pub fn build(
        &self,
        inputs: &[Input],
        files: &[PathBuf],
        probes: Option<(&Path, &Path)>,
        program: &Path,
    ) -> Result<()> {
        let succeed = |output: Output| {
            ensure!(
                output.status.success(),
                "the build failed:\n{}",
                String::from_utf8_lossy(&output.stderr).trim_end()
            );
            Ok(())
        };
        let scratch = tempfile::tempdir()?;
        let mut objects: Vec<_> =
            (0..files.len()).map(|index| scratch.path().join(format!("{index}.o"))).collect();
        inputs.par_iter().zip(files).zip(&objects).try_for_each(|((input, file), object)| {
            let file = std::path::absolute(file)?;
            succeed(self.run(self.name(input), input, |c| {
                if let Some((header, _)) = probes {
                    c.arg("-include").arg(header);
                }
                c.args(&input.flags).args(["-w", "-c", "-o"]).arg(object).arg(file)
            })?)
        })?;
        let first = &inputs[0];
        let linker = Some(self.name(first)).filter(|name| name.contains("mpi")).unwrap_or(&self.mpicc);
        if let Some((_, source)) = probes {
            let object = scratch.path().join("probes.o");
            succeed(self.run(linker, first, |c| {
                c.args(["-std=gnu11", "-O2", "-fPIC", "-c", "-o"]).arg(&object).arg(source)
            })?)?;
            objects.push(object);
        }
        succeed(self.run(linker, first, |c| {
            c.args(&objects).args(&first.flags).args(["-lm", "-ldl", "-pthread", "-o"]).arg(program)
        })?)
    }

    pub fn libclang_arguments(&self, input: &Input) -> Result<Vec<String>> {
        let mut key = vec![self.name(input).to_owned(), input.directory.display().to_string()];
        key.extend_from_slice(&input.flags);
        if let Some(known) = self.known.lock().expect("no panic while it is held").get(&key) {
            return Ok(known.clone());
        }
        let absolute = |path: &str| input.directory.join(path).display().to_string();
        let mut arguments =
            ["-xc", "-nostdinc", "-undef", "-Wno-everything", "-ferror-limit=0"].map(str::to_owned).to_vec();
        let (mut flags, mut own_folders) = (Vec::new(), Vec::new());
        let mut words = input.flags.iter().map(String::as_str);
        while let Some(word) = words.next() {
            match word {
                "-include" => arguments.extend(words.next().into_iter().flat_map(|file| {
                    let path =
                        if input.directory.join(file).exists() { absolute(file) } else { file.to_owned() };
                    [word.to_owned(), path]
                })),
                "-I" => own_folders.extend(words.next().inspect(|folder| flags.extend([word, folder]))),
                _ => {
                    own_folders.extend(word.strip_prefix("-I"));
                    flags.push(word);
                }
            }
        }
        let probe = ["-w", "-E", "-dM", "-v", "-xc", "/dev/null"];
        let output = self.run(self.name(input), input, |command| command.args(flags).args(probe))?;
        let macros = String::from_utf8_lossy(&output.stdout);
        let log = String::from_utf8_lossy(&output.stderr);
        ensure!(
            output.status.success() && log.contains("search starts here"),
            "{} does not tell where its headers are. Name a compiler based on GCC or Clang with --mpicc:\n{log}",
            self.name(input)
        );

        let mut option = None;
        for line in log.lines() {
            match (line, option) {
                ("#include \"...\" search starts here:", _) => option = Some("-iquote"),
                ("#include <...> search starts here:", _) => option = Some("-isystem"),
                ("End of search list.", _) => break,
                (_, Some(option)) => {
                    let is_own = own_folders.iter().any(|own| Path::new(own) == Path::new(line.trim()));
                    arguments.extend([if is_own { "-I" } else { option }.to_owned(), absolute(line.trim())]);
                }
                _ => {}
            }
        }
        arguments.extend(definitions(&macros));
        self.known.lock().expect("no panic while it is held").insert(key, arguments.clone());
        Ok(arguments)
    }
}

/// The arguments that give libclang the compiler's macros and its version of the language.
fn definitions(macros: &str) -> Vec<String> {
    let lines = macros.lines().filter_map(|line| line.strip_prefix("#define "));
    let defined: Vec<_> = lines.map(|line| line.split_once(' ').unwrap_or((line, ""))).collect();
    let value = |wanted| defined.iter().find(|(name, _)| *name == wanted).map(|&(_, value)| value);
    let dialect = if value("__STRICT_ANSI__").is_some() { "c" } else { "gnu" };
    let year = match value("__STDC_VERSION__") {
        None | Some("199409L") => "89",
        Some("199901L") => "99",
        Some("201112L" | "201710L") => "11",
        Some(_) => "2x",
    };
    // Fortified headers only rename the library's functions.
    let wanted = defined.iter().filter(|(name, _)| !name.starts_with("__has_") && *name != "_FORTIFY_SOURCE");
    let mut arguments: Vec<_> = wanted.map(|(name, value)| format!("-D{name}={value}")).collect();
    arguments.push(format!("-std={dialect}{year}"));
    if value("__clang__").is_none() {
        arguments.extend(FOR_GCC_HEADERS.iter().map(|&argument| argument.to_owned()));
    }
    arguments
}
