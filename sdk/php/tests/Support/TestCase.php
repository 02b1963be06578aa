<?php

namespace Drover\Tests\Support;

/** Gives each test a scratch folder, and ends the programs that it started. */
abstract class TestCase extends \PHPUnit\Framework\TestCase
{
    public const PATIENCE = 60;

    protected string $dir;

    /** @var list<Child> */
    private array $children = [];

    protected function setUp(): void
    {
        $this->dir = sys_get_temp_dir() . '/drover-php-' . bin2hex(random_bytes(5));
        mkdir($this->dir);
    }

    protected function tearDown(): void
    {
        foreach (array_reverse($this->children) as $child) {
            $child->kill();
            if ($this->hasFailed()) {
                fwrite(STDERR, "\n" . substr($child->output(), -4000));
            }
        }
        exec('rm -rf ' . escapeshellarg($this->dir));
    }

    public function path(string $name): string
    {
        return "{$this->dir}/{$name}";
    }

    public function spawn(array $command, array $env = [], bool $pipes = false): Child
    {
        return $this->children[] = new Child($command, $this->dir, $env, $pipes);
    }

    /** Waits for something that gives no event of its own, and returns it. */
    public static function eventually(callable $probe, string $what = 'the condition'): mixed
    {
        for ($deadline = time() + self::PATIENCE; !($found = $probe()); usleep(10_000)) {
            if (time() > $deadline) {
                self::fail("gave up waiting for {$what}");
            }
        }

        return $found;
    }

    public static function freePort(): int
    {
        return (int) explode(':', stream_socket_get_name(stream_socket_server('tcp://127.0.0.1:0'), false))[1];
    }

    /** Writes a script that has the SDK loaded, and returns the command that runs it with no shared extension. */
    protected function script(string $code, string $name = 'script.php'): array
    {
        $autoload = var_export(dirname(__DIR__, 2) . '/autoload.php', true);
        file_put_contents($this->path($name), "<?php require_once {$autoload};\n{$code}");

        return [PHP_BINARY, '-n', $name];
    }

    /** Runs a command that must succeed, and returns what it printed. */
    protected function succeed(array $command, array $env = []): string
    {
        $child = $this->spawn($command, $env);
        self::assertSame(0, $child->wait(), $child->output());

        return $child->output();
    }

    protected static function assertThrows(string $class, string $text, callable $call): \Throwable
    {
        try {
            $call();
        } catch (\Throwable $error) {
            self::assertSame($class, $error::class, (string) $error);
            self::assertStringContainsString($text, $error->getMessage());

            return $error;
        }
        self::fail("nothing was thrown; expected {$class}");
    }

    protected static function assertHas(array $expected, ?array $actual): void
    {
        $found = array_map(static fn ($key) => $actual[$key] ?? null, array_keys($expected));
        self::assertSame($expected, array_combine(array_keys($expected), $found), (string) json_encode($actual));
    }
}
