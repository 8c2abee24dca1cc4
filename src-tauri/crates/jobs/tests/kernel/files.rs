//! A kernel's inputs and outputs, and what it cannot reach.

use std::fs;
use std::net::TcpListener;

use jobs::{CellResult, Input};
use study::Code;

use crate::lab::{Lab, cell};
use crate::{Test, tests};

pub const TESTS: &[Test] = tests![outputs_are_those_that_the_cell_changed];
pub const IN_BOTH_SANDBOXES: &[Test] = tests![inputs_change_between_cells, a_kernel_is_confined];

fn outputs(result: &CellResult) -> Vec<(&str, String)> {
    result.outputs.iter().map(|file| (&*file.name, fs::read_to_string(&file.path).unwrap())).collect()
}

async fn inputs_change_between_cells() {
    let lab = Lab::with(|lab| {
        let path = lab.write("images/a.txt", "linked").parent().unwrap().to_owned();
        lab.spec.linked.push(Input { name: "big/images".to_owned(), path });
    })
    .await;
    lab.complete("import os\nread = lambda name: open('inputs/' + name).read()").await;
    for view in ["blind", "all"] {
        lab.put("data.csv", view).await.unwrap();
        assert_eq!(lab.value("read('data.csv') + read('big/images/a.txt')").await, format!("'{view}linked'"));
    }

    // A folder takes the place of a file, and the other way round.
    lab.put("study", "a file").await.unwrap();
    let path = lab.write("result/predictor.py", "answer = 42").parent().unwrap().to_owned();
    lab.kernel.put_input(Input { name: "study/best".to_owned(), path }).await.unwrap();
    assert_eq!(
        lab.value("import sys\nsys.path.append('inputs/study/best')\n__import__('predictor').answer").await,
        "42"
    );
    lab.put("study", "again").await.unwrap();
    lab.kernel.remove_input("data.csv").await.unwrap();
    assert_eq!(lab.value("sorted(os.listdir('inputs')), read('study')").await, "(['big', 'study'], 'again')");

    for name in ["big", "big/images", "big/images/a.txt", "../orders.json", "/a"] {
        assert_eq!(lab.put(name, "overwritten").await.unwrap_err().code, Code::PathRejected, "{name}");
    }
    let missing = Input { name: "study".to_owned(), path: lab.root.path().join("missing") };
    assert_eq!(lab.kernel.put_input(missing).await.unwrap_err().code, Code::StorageError);
    for code in ["open('inputs/study', 'w')", "open('inputs/big/images/a.txt', 'w')", "os.symlink('/', 'inputs/up')"] {
        assert!(lab.run(code).await.error.is_some(), "{code}");
    }
    assert_eq!(lab.value("read('study') + read('big/images/a.txt')").await, "'againlinked'");

    // Under Landlock a cell can replace `inputs` itself. With no sandbox it could leave links within it.
    let outside = lab.write("outside/a.txt", "mine");
    let folder = outside.parent().unwrap();
    lab.run(&format!("os.remove('inputs')\nos.symlink({folder:?}, 'inputs')")).await;
    #[cfg(unix)]
    for (target, name) in [(folder, "through"), (&outside, "a.txt")] {
        std::os::unix::fs::symlink(target, lab.folders.data.join("kernel/inputs").join(name)).unwrap();
    }
    for name in ["a.txt", "through/a.txt"] {
        lab.put(name, "overwritten").await.unwrap();
    }
    assert_eq!(fs::read_to_string(outside).unwrap(), "mine");

    let _running = lab.begin(cell("slow", "import time\nprint('begun')\ntime.sleep(300)")).await;
    assert_eq!(lab.put("data.csv", "late").await.unwrap_err().code, Code::Busy);
}

async fn a_kernel_is_confined() {
    let lab = Lab::new().await;
    let (secret, listener) = (lab.write("private/secret.txt", "secret"), TcpListener::bind("127.0.0.1:0").unwrap());
    let (port, kernel) = (listener.local_addr().unwrap().port(), lab.folders.data.join("kernel"));
    for code in [
        format!("open({secret:?})"),
        format!("open({:?})", kernel.join("kernel.json")),
        format!("open({:?}, 'w')", kernel.join("cells/result-next.json")),
        format!("import socket\nsocket.create_connection(('127.0.0.1', {port}), 5)"),
    ] {
        let kind = lab.run(&code).await.error.unwrap().kind;
        assert!(["FileNotFoundError", "PermissionError", "ConnectionRefusedError"].contains(&&*kind), "{code}: {kind}");
    }

    let private = secret.parent().unwrap();
    let code = format!(
        "import os\nos.symlink({secret:?}, 'outputs/file')\nos.symlink({private:?}, 'outputs/folder')\n\
         os.mkfifo('outputs/pipe')\nopen('outputs/a\\nb', 'w').close()\nopen('outputs/plain', 'w').write('fine')"
    );
    let linked = lab.complete(&code).await;
    assert_eq!((outputs(&linked), linked.left_out.len()), (vec![("plain", "fine".to_owned())], 4));
    let replaced = lab.complete(&format!("os.rename('outputs', 'old')\nos.symlink({private:?}, 'outputs')")).await;
    assert!(replaced.outputs.is_empty() && !format!("{:?}", replaced.left_out).contains("secret"));
}

async fn outputs_are_those_that_the_cell_changed() {
    let lab = Lab::new().await;
    let code = "import os\nfrom pathlib import Path\nos.mkdir('outputs/more')\n\
                for name in ['outputs/a', 'outputs/more/b', 'elsewhere']: Path(name).write_text('1')";
    let first = lab.complete(code).await;
    let second = lab.complete("Path('outputs/a').write_text('2')\nos.system('printf 3 > outputs/c')").await;
    assert_eq!(outputs(&first), [("a", "1".to_owned()), ("more/b", "1".to_owned())]);
    assert_eq!(outputs(&second), [("a", "2".to_owned()), ("c", "3".to_owned())]);
    assert_eq!(outputs(&lab.complete("Path('outputs/a').read_text()").await), []);

    let code = "open('outputs/huge', 'w').truncate(300 << 20)\nfor n in range(120): Path(f'outputs/n{n}').touch()";
    let many = lab.complete(code).await;
    assert!(many.outputs.len() == 100 && many.left_out[0].contains("huge"), "{:?}", many.left_out);
    assert_eq!(many.left_out.last().unwrap(), "11 more files in outputs/ were not collected.");
}
