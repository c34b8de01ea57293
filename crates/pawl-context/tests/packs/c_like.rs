//! The definitions, references and stack traces of Java, C, C++ and C#.

use pawl_context::Filter::{Callees, Callers, Constants, Implementations, Members, Tests, Types};
use pawl_context::pack;

use crate::project::Project;

#[test]
fn java() {
    let cart = "
        package shop;
        import static shop.Tax.levy;
        public class Cart extends Base<Item> implements Priced {
            static final int LIMIT = 3;
            private int size = 0;
            Cart() { reset(); }
            /** With tax. */
            @Override
            public int total() { return levy(sum(LIMIT)) + super.total(); }
            int sum(int reset) { return reset; }
            static Cart of(Item item) { return new Cart(); }
        }";
    let project = Project::new(&[
        ("shop/Cart.java", cart),
        ("shop/Base.java", "class Base<T> { void reset() {} int total() { return 0; } }"),
        ("shop/Priced.java", "interface Priced { int total(); }"),
        ("shop/Item.java", "record Item(int price) { void reset() {} }"),
        ("shop/Tax.java", "class Tax { static int levy(int net) { return net; } }"),
        ("shop/Checks.java", "class Checks { @Test void starts() { Cart.of(null); } }"),
    ]);
    assert_eq!(
        project.related("Cart.total", Callees),
        ["shop/Base.java#Base.total", "shop/Cart.java#Cart.sum", "shop/Tax.java#Tax.levy"]
    );
    assert_eq!(project.related("Cart.total", Constants), ["shop/Cart.java#Cart.LIMIT"]);
    assert_eq!(project.related("Base.reset", Callers), ["shop/Cart.java#Cart.Cart"]);
    assert_eq!(project.related("Cart.java#Cart.Cart", Callers), ["shop/Cart.java#Cart.of"]);
    assert_eq!(project.related("Cart.of", Types), ["shop/Cart.java#Cart", "shop/Item.java#Item"]);
    assert_eq!(project.related("Cart.of", Tests), ["shop/Checks.java#Checks.starts"]);
    assert_eq!(project.related("Priced.total", Implementations), ["shop/Cart.java#Cart.total"]);
    assert_eq!(project.related("Item", Implementations), [""; 0]);
    assert_eq!(project.related("Base", Members).len(), 2);
    let text = pack(&project.symbol("Cart.total")).unwrap().text;
    assert!(
        text.starts_with("== shop/Cart.java:8-10 in public class Cart extends Base<Item> implements Priced\n"),
        "{text}"
    );
}

#[test]
fn c() {
    let header = "#ifndef POOL_H\n#define POOL_H\n#define SIZE 3\n#define TWICE(n) ((n) * 2)\n\
        typedef struct pool { int grow; } pool_t;\nstruct stats { int n; };\npool_t *pool_new(void);\n#endif\n";
    let pool = "#include \"pool.h\"\nstatic const int sizes[] = {1, 2};\nstatic void grow(int n) {}\n\
        static int peek(pool_t *p, struct stats *s) { return p->grow; }\n\
        pool_t *\npool_new (void)\n{\n  grow (TWICE(SIZE) + sizes[0]);\n}\n";
    let main = "static void grow(int n) {}\nint main(void) { pool_new(); grow(1); }\nTEST(starts) { pool_new(); }\n";
    let project = Project::new(&[("include/pool.h", header), ("pool.c", pool), ("main.c", main)]);
    assert_eq!(project.related("pool_new", Callees), ["include/pool.h#TWICE", "pool.c#grow"]);
    assert_eq!(project.related("pool_new", Constants), ["include/pool.h#SIZE", "pool.c#sizes"]);
    assert_eq!(project.related("peek", Types), ["include/pool.h#pool_t", "include/pool.h#stats"]);
    assert_eq!(project.related("pool.c#grow", Callers), ["pool.c#pool_new"]);
    assert_eq!(project.related("pool_new", Callers), ["main.c#main"]);
    assert_eq!(project.related("pool_new", Tests), ["main.c#test_starts"]);
    assert!(pack(&project.symbol("POOL_H")).is_err());
}

#[cfg(feature = "large-grammars")]
#[test]
fn cpp() {
    let header = "namespace shop {\nclass Priced {\n public:\n  virtual int total() const = 0;\n  void log() {}\n};\n\
        class SHOP_API Cart : public Priced {\n public:\n  Cart();\n  int total() const override;\n  \
        static const int kLimit = 3;\n  int size_ = 0;\n};\n// Rounds.\ntemplate <class T>\nT round(T n) { return n; }\n}\n";
    let cart = "#include \"cart.h\"\nnamespace shop {\nCart::Cart() { log(); }\n\
        int Cart::total() const { return round<int>(kLimit) + this->sum(); }\nconst int& Cart::sum() { return size_; }\n\
        bool Cart::operator==(const Cart& other) { return std::round(1); }\n}\n";
    let main = "int pay(shop::Cart* cart) { return cart->total() + shop::round(1); }\nTEST_F(Shop, Pays) { pay(0); }\n";
    let project = Project::new(&[("cart.h", header), ("cart.cc", cart), ("main.cpp", main)]);
    assert_eq!(project.related("Cart::total", Callees), ["cart.cc#Cart.sum", "cart.h#round"]);
    assert_eq!(project.related("Cart::total", Constants), ["cart.h#Cart.kLimit"]);
    assert_eq!(project.related("Cart::total", Callers), ["main.cpp#pay"]);
    assert_eq!(project.related("round", Callers), ["cart.cc#Cart.total", "main.cpp#pay"]);
    assert_eq!(project.related("Priced::log", Callers), ["cart.cc#Cart.Cart"]);
    assert_eq!(project.related("Priced", Implementations), ["cart.h#Cart"]);
    assert_eq!(project.related("Priced::total", Implementations), ["cart.cc#Cart.total"]);
    assert_eq!(project.related("cart.h#Cart", Members).len(), 5);
    assert_eq!(project.related("pay", Tests), ["main.cpp#test_Shop_Pays"]);
    assert_eq!(project.related("Cart::operator==", Types), ["cart.h#Cart"]);
    assert!(pack(&project.symbol("round")).unwrap().text.starts_with("== cart.h:14-16\n// Rounds.\ntemplate"));
}

#[cfg(feature = "large-grammars")]
#[test]
fn c_sharp() {
    let cart = "
        using System;
        namespace Shop;
        public interface IPriced { int Total(); }
        public class Base { protected virtual void Reset() {} }
        public partial class Cart : Base, IPriced {
            private const int Limit = 3;
            public int Count => Limit;
            public int Total() { return Sum<int>(Count) + Extra(); }
            T Sum<T>(T n) => n;
            protected override void Reset() { base.Reset(); }
        }";
    let more = "namespace Shop { partial class Cart { int Extra() => 0; } class Checks { [Fact] void Adds(Cart cart) { cart?.Total(); } } }";
    let project = Project::new(&[
        ("Cart.cs", cart),
        ("More.cs", more),
        ("Program.cs", "var cart = new Cart();\ncart.Total();\n"),
    ]);
    assert_eq!(
        project.related("Cart.Total", Callees),
        ["Cart.cs#Cart.Count", "Cart.cs#Cart.Sum", "More.cs#Cart.Extra"]
    );
    assert_eq!(project.related("Cart.Count", Constants), ["Cart.cs#Cart.Limit"]);
    assert_eq!(project.related("Cart.Total", Callers), ["Program.cs#line-2"]);
    assert_eq!(project.related("Cart.Total", Tests), ["More.cs#Checks.Adds"]);
    assert_eq!(project.related("Cart.Reset", Callees), ["Cart.cs#Base.Reset"]);
    assert_eq!(project.related("IPriced.Total", Implementations), ["Cart.cs#Cart.Total"]);
}

#[cfg(not(feature = "large-grammars"))]
#[test]
fn a_symbol_without_its_grammar_says_which_build_has_it() {
    let error = pack(&Project::new(&[("a.cs", "class Cart {}")]).symbol("Cart")).unwrap_err().to_string();
    assert!(error.contains("--features large-grammars"), "{error}");
}

/// These hold with and without the large grammars.
#[test]
fn stack_traces_and_compiler_errors() {
    let steps: String = (1..60).map(|n| format!("int step() {{\n  return {n};\n}}\n")).collect();
    let (many, class) = (format!("\n\n\n{steps}"), format!("class Job {{\n  int size;\n\n{steps}}}\n"));
    let project = Project::new(&[
        ("src/shop/Job.java", &class),
        ("src/bank/Job.java", &class),
        ("src/job.c", &many),
        ("src/job.cc", &many),
        ("src/Job.cs", &class),
    ]);
    for (trace, path) in [
        ("\tat shop.Job.step(Job.java:122)", "src/shop/Job.java"),
        ("[ERROR] /ci/src/bank/Job.java:[122,3] incompatible types", "src/bank/Job.java"),
        ("#0  0x55d0 in step () at src/job.c:122", "src/job.c"),
        ("src/job.c:122:3: error: expected ';'", "src/job.c"),
        ("    #0 0x4f5 in step() /ci/src/job.cc:122:3", "src/job.cc"),
        (r"C:\ci\src\job.cc(122): error C2143: syntax error", "src/job.cc"),
        (r"   at Shop.Job.step() in C:\ci\src\Job.cs:line 122", "src/Job.cs"),
        ("src/Job.cs(122,3): error CS1002: ; expected", "src/Job.cs"),
    ] {
        let pack = project.ask(&format!("It fails\n\n{trace}"), 250);
        assert!(
            pack.spans.iter().any(|it| it.path == path && (it.start..=it.end).contains(&122)),
            "{trace}\n{}",
            pack.text
        );
    }
}
