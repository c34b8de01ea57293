//! The definitions and references of each language.

use pawl_context::Filter::{Callees, Callers, Constants, Implementations, Members, Tests, Types};
use pawl_context::pack;

use crate::project::Project;

#[test]
fn rust() {
    let store = "
        pub const LIMIT: usize = 3;
        pub trait Load { fn load(&self); }
        /// Keeps things.
        #[derive(Default)]
        pub struct Store<T> { size: T }
        impl<T> Store<T> {
            pub fn new() -> Self { Self::check(LIMIT); todo!() }
            fn check(_: usize) {}
            fn size(&self) -> &T { &self.size }
            fn peek(&self) -> &T { &self.size }
        }
        impl<T> Load for &Store<T> { fn load(&self) {} }
        pub fn flush() {}
        #[cfg(test)]
        mod tests {
            #[test]
            fn starts() { assert!(super::Store::new().is_fine()); }
        }";
    let main = "
        use crate::store::{self, Store, flush as sync};
        macro_rules! log { () => {} }
        fn run(store: Store<u8>) { Store::new(); sync(); log!(); }
        fn other(flush: u8) { Vec::new(); drop(flush); }
        fn far() { store::flush() }";
    let project = Project::new(&[("src/store.rs", store), ("src/main.rs", main)]);
    assert_eq!(project.related("run", Callees), ["src/main.rs#log", "src/store.rs#Store.new", "src/store.rs#flush"]);
    assert_eq!(project.related("run", Types), ["src/store.rs#Store"]);
    assert_eq!(project.related("flush", Callers), ["src/main.rs#far", "src/main.rs#run"]);
    assert_eq!(project.related("Store::new", Callers), ["src/main.rs#run"]);
    assert_eq!(project.related("Store::new", Callees), ["src/store.rs#Store.check"]);
    assert_eq!(project.related("Store::new", Constants), ["src/store.rs#LIMIT"]);
    assert_eq!(project.related("Store::new", Tests), ["src/store.rs#tests.starts"]);
    assert_eq!(project.related("Store::size", Callers), [""; 0]);
    assert_eq!(project.related("Store", Members).len(), 5);
    assert_eq!(project.related("Load", Implementations), ["src/store.rs#Store+Load"]);
    assert_eq!(project.related("Load::load", Implementations), ["src/store.rs#Store.load"]);
    assert!(pack(&project.symbol("Store")).unwrap().text.starts_with("== src/store.rs:4-6\n        /// Keeps things."));
}

#[test]
fn python() {
    let shapes = "
SIDES = 4
def cached(f): return f
def area(): pass
class Shape:
    def name(self): pass
class Square(Shape):
    @cached
    def name(self):
        return self.side() * SIDES
    def side(self): pass
";
    let main = "
import shapes as s
from shapes import Square, area
def draw(shape: Square): s.area()
def make(): return Square()
def shadowed(area): return area(size=1)
def keyword(): print(area=1)
if __name__ == '__main__':
    make()
";
    let test = "from shapes import area\ndef check(): area()\n";
    let project = Project::new(&[("shapes.py", shapes), ("main.py", main), ("tests/a.py", test)]);
    assert_eq!(project.related("Square.name", Callees), ["shapes.py#Square.side", "shapes.py#cached"]);
    assert_eq!(project.related("Square.name", Constants), ["shapes.py#SIDES"]);
    assert_eq!(project.related("area", Callers), ["main.py#draw"]);
    assert_eq!(project.related("area", Tests), ["tests/a.py#check"]);
    assert_eq!(project.related("draw", Types), ["shapes.py#Square"]);
    assert_eq!(project.related("make", Callees), ["shapes.py#Square"]);
    assert_eq!(project.related("make", Callers), ["main.py#line-8"]);
    assert_eq!(project.related("Shape", Implementations), ["shapes.py#Square"]);
    assert_eq!(project.related("Shape.name", Implementations), ["shapes.py#Square.name"]);
}

#[test]
fn typescript() {
    let queue = "
        export type Job = { id: number };
        export interface Runner<T> { run(job: T): void }
        export const limit = 3;
        export const check = (job: Job) => job.id < limit;
        export abstract class Base {}
        export class Queue extends Base implements Runner<Job> {
            run(job: Job) { this.#note(); check(job); }
            #note() {}
            stop = () => this.run({ id: 0 });
        }";
    let view = "
        import { check as valid } from './queue';
        function Row() { return <li />; }
        export function List() { return valid({ id: 1 }) && <Row />; }";
    let test = "import { check } from './queue';\ndescribe('check', () => {\n  it('takes one', () => { check({ id: 1 }); });\n});";
    let project = Project::new(&[("queue.ts", queue), ("view.tsx", view), ("queue.test.ts", test)]);
    assert_eq!(project.related("Queue.run", Callees), ["queue.ts#Queue.note", "queue.ts#check"]);
    assert_eq!(project.related("Queue.run", Callers), ["queue.ts#Queue.stop"]);
    assert_eq!(project.related("List", Callees), ["queue.ts#check", "view.tsx#Row"]);
    assert_eq!(project.related("check", Types), ["queue.ts#Job"]);
    assert_eq!(project.related("check", Constants), ["queue.ts#limit"]);
    assert_eq!(project.related("check", Tests), ["queue.test.ts#test_takes_one"]);
    assert_eq!(project.related("Base", Implementations), ["queue.ts#Queue"]);
    assert_eq!(project.related("Runner.run", Implementations), ["queue.ts#Queue.run"]);
    assert_eq!(project.related("Job", Implementations), [""; 0]);
}

#[test]
fn javascript() {
    let cache = "
        function Cache() {}
        Cache.prototype.evict = function () { this.measure(); };
        Cache.prototype.measure = function () {};
        exports.open = () => new Cache();
        const hooks = { start() { hooks.stop(); }, stop: function () {} };";
    let main = "
        const cache = require('./cache');
        const { open } = require('./cache');
        function viaModule() { cache.open(); }
        function direct() { const inner = () => open(); inner(); }
        class A {}
        class B extends A {}";
    let project = Project::new(&[("cache.js", cache), ("main.cjs", main), ("other.js", "function f() { open(); }")]);
    assert_eq!(project.related("Cache.evict", Callees), ["cache.js#Cache.measure"]);
    assert_eq!(project.related("Cache", Members), ["cache.js#Cache.evict", "cache.js#Cache.measure"]);
    assert_eq!(project.related("open", Callees), ["cache.js#Cache"]);
    assert_eq!(project.related("open", Callers), ["main.cjs#direct", "main.cjs#viaModule"]);
    assert_eq!(project.related("hooks.start", Callees), ["cache.js#hooks.stop"]);
    assert_eq!(project.related("A", Implementations), ["main.cjs#B"]);
}

#[test]
fn go() {
    let project = Project::new(&[
        (
            "pool/pool.go",
            "package pool\nconst size = 3\ntype Pool[T any] struct{}\nfunc New() *Pool[int] { grow(size); return nil }\n",
        ),
        (
            "pool/grow.go",
            "package pool\nfunc grow(int) {}\nfunc (p *Pool[T]) Drain() { size := 1; p.wait(size) }\nfunc (p Pool[T]) wait(int) {}\n",
        ),
        ("pool/pool_test.go", "package pool\nfunc TestNew(t *testing.T) { New() }\n"),
        (
            "main.go",
            "package main\nimport (\"errors\"; \"example/pool\")\nfunc main() { pool.New().Drain() }\nfunc fail() { errors.New(\"\"); grow(1) }\n",
        ),
    ]);
    assert_eq!(project.related("pool.New", Callers), ["main.go#main"]);
    assert_eq!(project.related("New", Callees), ["pool/grow.go#grow"]);
    assert_eq!(project.related("New", Types), ["pool/pool.go#Pool"]);
    assert_eq!(project.related("New", Tests), ["pool/pool_test.go#TestNew"]);
    assert_eq!(project.related("size", Callers), ["pool/pool.go#New"]);
    assert_eq!(project.related("grow", Callers), ["pool/pool.go#New"]);
    assert_eq!(project.related("Pool", Members), ["pool/grow.go#Pool.Drain", "pool/grow.go#Pool.wait"]);
    assert_eq!(project.related("Pool.Drain", Callees), ["pool/grow.go#Pool.wait"]);
    assert_eq!(project.related("Pool.Drain", Callers), ["main.go#main"]);
}

#[test]
fn javascript_members_that_are_assigned_from_outside() {
    let code = "
        const app = {};
        app.use = function () {};
        function wrapper() {
            function Route() {}
            Route.prototype.match = function () {};
        }";
    let project = Project::new(&[("a.js", code)]);
    assert_eq!(project.related("app", Members), ["a.js#app.use"]);
    assert_eq!(project.related("Route", Members), ["a.js#Route.match"]);
}

#[test]
fn a_reference_stays_within_its_language_and_prefers_the_nearest_namesake() {
    let project = Project::new(&[
        ("one/a.py", "from .b import save\ndef run(x):\n    save()\n    x.get()\n"),
        ("one/b.py", "def save(): pass\nclass Map:\n    def get(self): pass\n"),
        ("two/b.py", "def save(): pass\n"),
        ("one/b.js", "function save() {}\n"),
    ]);
    assert_eq!(project.related("run", Callees), ["one/b.py#save"]);
}

#[test]
fn an_inherited_method_is_found_in_the_nearest_base_that_has_it() {
    let shapes = "
from base import Middle
class Other:
    def draw(self): pass
    def size(self): pass
class Square(Middle):
    def draw(self):
        super().draw()
        self.size()
    def old(self): super(Square, self).draw()
";
    let base = "class Top:\n    def draw(self): pass\n    def size(self): pass\nclass Middle(Top):\n    def draw(self): pass\n";
    let project = Project::new(&[("shapes.py", shapes), ("base.py", base)]);
    assert_eq!(project.related("Square.draw", Callees), ["base.py#Middle.draw", "base.py#Top.size"]);
    assert_eq!(project.related("Square.old", Callees), ["base.py#Middle.draw"]);
}

#[test]
fn a_rust_module_is_not_the_function_of_its_name() {
    let code = "fn rank<T>() {}\nfn through() { rank::best(); }\nfn calls() { rank::<u8>(); }\n";
    let project = Project::new(&[("src/lib.rs", code), ("src/rank.rs", "pub fn best() {}\n")]);
    assert_eq!(project.related("src/lib.rs#rank", Callers), ["src/lib.rs#calls"]);
    assert_eq!(project.related("through", Callees), ["src/rank.rs#best"]);
}

#[test]
fn a_python_method_is_a_test_only_in_a_class_of_tests() {
    let class = |name| format!("class {name}:\n    def test_link(self):\n        ping()\n");
    let project = Project::new(&[("a.py", &format!("def ping(): pass\n{}{}", class("Pool"), class("TestPool")))]);
    assert_eq!(project.related("ping", Callers), ["a.py#Pool.test_link"]);
    assert_eq!(project.related("ping", Tests), ["a.py#TestPool.test_link"]);
}

#[test]
fn python_is_parsed_on_both_sides_of_thousands_of_comments() {
    let code = format!("def one(): pass\n{}x = 1\ndef two(): one()\n", "# note\n".repeat(50_000));
    assert_eq!(Project::new(&[("a.py", &code)]).related("one", Callers), ["a.py#two"]);
}
