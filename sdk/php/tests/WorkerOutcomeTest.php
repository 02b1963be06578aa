<?php

namespace Drover\Tests;

use Drover\Tests\Support\WorkerTestCase;

/** Whatever a handler does, its job gets the right answer and the next job is unharmed. */
final class WorkerOutcomeTest extends WorkerTestCase
{
    public static function outcomes(): array
    {
        $done = ['op' => 'done', 'result' => null, 'note' => null];
        $failed = ['op' => 'failed', 'retry_in' => null, 'give_up' => null];

        return [
            'nothing' => ['', $done],
            'zero' => ['return 0;', ['op' => 'done', 'result' => 0]],
            'a whole float' => ['return 1.0;', ['result' => 1.0]],
            'raw JSON' => ['return new Drover\RawJson("[1,\n2]");', ['result' => [1, 2]]],
            'printing' => ['echo "{\"op\":\"failed\"}\n"; fwrite(STDERR, "x"); fclose(STDOUT);', $done],
            'false' => ['return false;', $failed, 'returned false'],
            'an exception' => ['throw new DomainException("no stock");', $failed, 'no stock'],
            'no message' => ['throw new DomainException();', $failed, 'DomainException'],
            'an engine error' => ['strlen([]);', $failed, 'must be of type string'],
            'bad bytes' => ['throw new Exception("a\xff\n");', $failed, "a\u{fffd}\n"],
            'a huge message' => ['throw new Exception(str_repeat("é", 9_000_000));', $failed, '[cut]'],
            'a destructor' => [
                'return new class { function __destruct() { throw new Exception("late"); } };',
                $failed,
                'late',
            ],
            'retry' => ['throw new Drover\Retry(in: 30);', ['op' => 'failed', 'retry_in' => 30.0]],
            'a bad wait' => ['throw new Drover\Retry(in: NAN);', $failed, 'number of seconds'],
            'snooze' => ['throw new Drover\Snooze(1.5);', ['op' => 'snooze', 'seconds' => 1.5]],
            'give up' => ['throw new Drover\GiveUp("why");', ['op' => 'failed', 'give_up' => true], 'why'],
        ];
    }

    /** @dataProvider outcomes */
    public function testOutcome(string $body, array $expected, ?string $error = null): void
    {
        $this->bootWithHandler($body);
        $answer = $this->perform('it');

        self::assertHas($expected, $answer);
        self::assertStringContainsString($error ?? '', $answer['error']['message'] ?? '');
        $this->assertStillWorks();
    }

    public function testAnErrorHasItsClassTraceAndCause(): void
    {
        $this->bootWithHandler('throw new Drover\Retry(5, previous: new DomainException("a", 0, new Error("b")));');
        $error = $this->perform('it')['error'];

        self::assertHas(['message' => 'a', 'class' => 'DomainException'], $error);
        self::assertMatchesRegularExpression('/script\.php\(4\)\n#0 .*Caused by Error: b/s', $error['trace']);
    }

    /**
     * @testWith ["NAN"]
     *           ["STDIN"]
     *           ["chr(255)"]
     *           ["str_repeat('x', 17_000_000)"]
     *           ["array_reduce(range(1, 200), fn ($inner) => [$inner])"]
     *           ["new class implements JsonSerializable { function jsonSerialize(): mixed { throw new Error(); } }"]
     */
    public function testAResultThatCannotBeKeptLeavesTheJobDoneWithANote(string $result): void
    {
        $this->bootWithHandler("return {$result};");
        $answer = $this->perform('it');

        self::assertHas(['op' => 'done', 'result' => null], $answer);
        self::assertStringStartsWith('the result was left out', $answer['note']);
    }

    public function testRequireTruthyFailsAHandlerThatReturnsNothing(): void
    {
        $this->boot('', 'requireTruthy: true');
        $answers = array_map(fn ($payload) => $this->perform('echo', $payload)['op'], ['null', '0', '[]', '1']);

        self::assertSame(['failed', 'failed', 'failed', 'done'], $answers);
    }

    public function testAnUnknownTypeListsTheKnownOnes(): void
    {
        $this->bootWithHandler('');
        $answer = $this->perform('emial');

        self::assertHas(['op' => 'failed', 'give_up' => null], $answer);
        self::assertSame('no handler for the type "emial"; this worker knows echo, it', $answer['error']['message']);
    }

    public function testAPayloadThatPhpCannotDecodeFailsOnlyItsJob(): void
    {
        $this->boot();

        self::assertHas(['op' => 'failed', 'give_up' => true], $this->perform('echo', '"\ud800"'));
        $this->assertStillWorks();
    }

    public function testBadBytesInALogLineAreReplaced(): void
    {
        $this->bootWithHandler('$job->log("a\xff\nb"); $job->progress(NAN);');

        self::assertSame(['op' => 'log', 'ref' => 1, 'message' => "a\u{fffd}\nb"], $this->perform('it'));
        self::assertSame(['op' => 'progress', 'ref' => 1, 'percent' => 0], $this->worker->frame());
    }

    /**
     * @testWith ["for ($all = [];;) { $all[] = str_repeat('x', 100) . count($all); }", "Allowed memory size"]
     *           ["for ($last = null;;) { $last = (object) ['next' => $last]; }", "Allowed memory size"]
     *           ["$again = function () use (&$again) { $again(); }; $again();", "Allowed memory size"]
     *           ["eval('class Twice {} class Twice {}');", "Cannot declare class Twice"]
     */
    public function testAFatalErrorsTextReachesTheNode(string $body, string $text): void
    {
        $this->bootWithHandler("ini_set('memory_limit', '8M'); {$body}");
        $frame = $this->perform('it');

        self::assertSame('fatal', $frame['op'] ?? $this->worker->output());
        self::assertStringContainsString($text, $frame['error']['message']);
    }

    public function testAnExitIsNoSuccessAndKeepsTheAnswerBeforeIt(): void
    {
        $this->bootWithHandler('exit(0);');
        $this->worker->send($this->job('echo'), '1', $this->job('it'), 'null');

        self::assertSame('done', $this->answerTo(1)['op']);
        self::assertNull($this->answerTo(2));
    }

    public function testAForkNeitherAnswersNorTakesJobs(): void
    {
        $this->bootWithHandler('
            if (pcntl_fork() === 0) { $job->log("from the fork"); return "fork"; }
            pcntl_wait($status);
            return "parent saw " . pcntl_wexitstatus($status);');
        $this->worker->send($this->job('it'), 'null', $this->job('echo'), '2');

        self::assertSame('parent saw 0', $this->answerTo(1)['result']);
        self::assertSame(2, $this->answerTo(2)['result']);
    }

    public function testAProgramThatAHandlerStartsDoesNotTakeThePipes(): void
    {
        $this->bootWithHandler('exec(PHP_BINARY . " -n script.php 2>&1", $lines, $status); return $status;');

        self::assertSame(2, $this->perform('it')['result']);
    }

    public function testWhatAHandlerLeavesBehindDoesNotReachTheNextJob(): void
    {
        $this->boot('
            set_error_handler("is_int");
            $worker->handle("pop", fn () => restore_error_handler());
            $worker->handle("litter", function () {
                set_error_handler(fn () => throw new Exception("left behind"));
                set_error_handler(fn () => throw new Exception("left behind"));
                set_time_limit(5);
                ob_start();
                echo "buffered";
                ob_start(fn () => throw new Exception("buffer"));
            });
            $worker->handle("look", fn () => [ob_get_level(), ini_get("max_execution_time"), set_error_handler(null)]);
        ');

        foreach (['litter', 'pop'] as $type) {
            self::assertSame('done', $this->perform($type)['op']);
            self::assertSame([0, '0', 'is_int'], $this->perform('look')['result']);
        }
        self::assertStringContainsString('buffered', $this->worker->output());
    }

    public function testASignalThatTheApplicationHandlesDoesNotEndTheWait(): void
    {
        $this->boot('pcntl_async_signals(true); pcntl_signal(SIGUSR1, fn () => print("signal;"), false);');
        self::eventually(function (): bool {
            posix_kill($this->worker->pid, SIGUSR1);

            return substr_count($this->worker->output(), 'signal;') >= 3;
        });

        $this->assertStillWorks();
    }
}
